"""Writing PLY: a new file, or a copy that has further properties spliced into its vertices."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .....errors import InputError
from ...columns import Columns, distinct, flattened, make_way, rows_of
from ...point_stream import PointStream, row_slices
from ...records import as_number_type, as_records, read_records, widened, write_records
from ..text import format_rows
from .elements import text_rows
from .header import TYPE_NAMES, UNIT_COMMENT, Element, Header

_LARGEST_EXACT_INTEGER = 1 << 53  # PLY has no 64-bit integers, so they are written as doubles.


class Vertices(NamedTuple):
    """Where a file's vertices lie: their first byte, and the bytes of every row or of each."""

    path: Path
    header: Header
    element: Element
    start: int
    sizes: int | list[int]


def check(points: PointStream, path: Path, added: Columns) -> None:
    check_added(path, added)
    names = [name for name, values in points.template.columns.items() if _is_int64(values)]
    for rows in row_slices(points.count if names else 0):
        check_added(path, points.read_columns(rows, names))


def check_added(path: Path, added: Columns) -> None:
    """Refuses integers that would be rounded in the PLY file ``path``."""
    for name, values in added.items():
        if _is_int64(values) and values.size:
            largest = max(int(values.max()), -int(values.min()))
            if largest > _LARGEST_EXACT_INTEGER:
                raise InputError(f"{path}: PLY would round {name}'s {largest}. Write a .npz file.")


def write(points: PointStream, path: Path, added: Columns) -> None:
    added, faces = _with_viewer_copy(added), points.faces
    lines = ["ply", "format binary_little_endian 1.0"]
    if unit := points.template.metres_per_unit:
        lines.append(" ".join([UNIT_COMMENT, *map(str, unit)]))
    lines += [f"element vertex {points.count}", *_declarations(points.table(slice(0, 0), added))]
    if faces is not None:
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    with path.open("wb") as file:
        file.writelines(_encoded([*lines, "end_header"]))
        for rows in row_slices(points.count):
            write_records(file, as_records(_storable(points.table(rows, added))))
        if faces is not None:
            triangles = {"count": np.full(len(faces), 3, "u1"), "corners": faces.astype("<i4")}
            write_records(file, as_records(triangles))


def copy_with(vertices: Vertices, path: Path, added: Columns) -> None:
    """Copies every byte of the source, so that its comments and other elements are kept."""
    added = flattened(_with_viewer_copy(added))
    header_size = sum(map(len, vertices.header.lines))
    with vertices.path.open("rb") as source, path.open("wb") as out:
        out.writelines(_header_with(vertices, added))
        source.seek(header_size)
        if added:
            out.write(source.read(vertices.start - header_size))
            _splice(vertices, source, out, added)
        shutil.copyfileobj(source, out)


def _header_with(vertices: Vertices, added: Columns) -> list[bytes]:
    lines, properties = list(vertices.header.lines), vertices.element.properties
    ending = "\r\n" if lines[0].endswith(b"\r\n") else "\n"
    renamed = make_way([column.name for column in properties], added)
    for name, _, length_type, line in properties:
        if name in renamed:
            declaration = (
                lines[line].decode(errors="replace").split()[: 2 if length_type is None else 4]
            )
            lines[line] = f"{' '.join(declaration)} {renamed[name]}{ending}".encode()
    end = properties[-1].line + 1
    return [*lines[:end], *_encoded(_declarations(added), ending), *lines[end:]]


def _splice(vertices: Vertices, source: BinaryIO, out: BinaryIO, added: Columns) -> None:
    header, count = vertices.header, vertices.element.count
    if header.is_text:
        for line, more in zip(text_rows(source, count), format_rows(added, " "), strict=True):
            ending = b"\r\n" if line.endswith(b"\r\n") else b"\n"
            out.write(b"%s %s%s" % (line.rstrip(), more.encode(), ending))
        return
    for rows in row_slices(count):
        columns = _storable(rows_of(added, rows), header.byte_order)
        if isinstance(vertices.sizes, int):
            records = read_records(source, np.dtype(f"V{vertices.sizes}"), rows.stop - rows.start)
            write_records(out, widened(records, columns))
        else:
            for size, record in zip(vertices.sizes[rows], as_records(columns), strict=True):
                out.write(source.read(size) + record.tobytes())


def _with_viewer_copy(added: Columns) -> Columns:
    """CloudCompare preselects only those properties whose name starts with ``scalar_``."""
    return {**added, "scalar_label": added["label"]} if "label" in added else added


def _declarations(columns: Columns) -> list[str]:
    names = distinct("_".join(name.split()) or "_" for name in columns)
    empty = _storable(rows_of(columns, slice(0))).values()
    return [
        f"property {TYPE_NAMES[values.dtype.str[1:]]} {name}"
        for name, values in zip(names, empty, strict=True)
    ]


def _storable(columns: Columns, byte_order: str = "<") -> dict[str, np.ndarray]:
    return {
        name: as_number_type(values.astype("f8") if _is_int64(values) else values, byte_order)
        for name, values in columns.items()
    }


def _is_int64(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and values.itemsize == 8


def _encoded(lines: Iterable[str], ending: str = "\n") -> list[bytes]:
    return [f"{line}{ending}".encode() for line in lines]
