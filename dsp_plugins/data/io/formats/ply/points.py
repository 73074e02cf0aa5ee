"""Reading the vertices and faces of a PLY file."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .....errors import InputError
from .....files import reading
from ...columns import Columns
from ...limits import check_claim, damaged
from ...point_file import PointFile
from ...point_stream import PointStream
from ...records import read_records
from ..polygons import triangulate
from .elements import Rows, read_rows, record_type
from .header import read_header
from .writing import Vertices, check_added, copy_with

_CORNER_LISTS = ("vertex_indices", "vertex_index")


def read(path: Path, names: Sequence[str] | None) -> PointFile | PointStream:
    """Returns a stream if the vertices are binary records of one size, as is usual."""
    vertices, faces = None, None
    with path.open("rb") as file:
        header = read_header(path, file)
        for element in header.elements:
            start = file.tell()
            is_streamed = not header.is_text and not element.has_lists
            if is_streamed:
                rows = read_rows(path, file, header, replace(element, count=0))
                end = start + element.count * record_type(element).itemsize
                check_claim(path, element.count, end)
                file.seek(end)
            else:
                rows = read_rows(path, file, header, element)
            if element.name == "vertex" and vertices is None:
                vertices, vertex_rows = Vertices(path, header, element, start, rows.sizes), rows
            elif element.name == "face" and element.count:
                faces = _triangles(rows)
        if file.read(1 << 16).strip(b"\0\x1a \t\r\n"):
            raise damaged(path, "It holds more rows than its header promises.")
    if vertices is None:
        raise InputError(f"{path}: has no element called vertex.")

    count, columns = vertices.element.count, vertex_rows.columns
    if not count and not columns:
        return PointFile.of(path, {axis: np.zeros(0) for axis in "xyz"})
    points = PointFile.of(
        path,
        columns,
        faces,
        partial(copy_with, vertices),
        header.metres_per_unit,
        check_copy=check_added,
        unconvertible=" and ".join(f"the list {name}" for name in vertex_rows.uneven_lists) or None,
    )
    if header.is_text or vertices.element.has_lists:
        return points
    return PointStream(points, count, partial(_read_columns, vertices))


def _read_columns(vertices: Vertices, rows: slice, names: Collection[str]) -> Columns:
    dtype = record_type(vertices.element)
    with reading(vertices.path, "a PLY file"), vertices.path.open("rb") as file:
        file.seek(vertices.start + rows.start * dtype.itemsize)
        records = read_records(file, dtype, rows.stop - rows.start)
    records = records.astype(dtype.newbyteorder("="), copy=False)
    return {name: records[name] for name in names}


def _triangles(rows: Rows) -> np.ndarray | None:
    lists = {name: values for name, values in rows.columns.items() if values.ndim == 2}
    polygons = [(lists | rows.uneven_lists).get(name) for name in _CORNER_LISTS]
    return next((triangulate(corners) for corners in polygons if corners is not None), None)
