"""PLY. trimesh reads it. Writing splices columns into the file, so that all else is kept."""

import shutil
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...errors import InputError
from ...files import reading
from .columns import Columns, as_records, columns_of, extended, make_way
from .limits import check_claim
from .point_file import PointFile
from .text import format_rows

_TYPES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort",
    "i4": "int", "u4": "uint", "f4": "float", "f8": "double",
}  # fmt: skip
_MAX_HEADER_LINES = 10_000


def read_ply(path: Path, names: Sequence[str] | None) -> PointFile:
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    with reading(path, "a PLY file"), path.open("rb") as file:
        header = _read_header(path, file)
        counts = {
            words[1]: int(words[2])
            for words in map(bytes.split, header)
            if words[:1] == [b"element"]
        }
        count = counts.get(b"vertex", 0)
        check_claim(path, count, 3 * count + sum(counts.values()))
        if not count:
            return PointFile(path, np.zeros((0, 3)), {})
        file.seek(0)
        mesh = load_ply(file, fix_texture=False, skip_materials=True)
        data = mesh["metadata"]["_ply_raw"]["vertex"]["data"]
        columns = (
            columns_of(data)
            if isinstance(data, np.ndarray)
            else {k: v.ravel() for k, v in data.items()}
        )
        faces = triangulate_quads(mesh["faces"]) if counts.get(b"face") else None
    if any(len(values) != count or values.dtype == object for values in columns.values()):
        check_claim(path, count, np.inf)
    splices = next(iter(counts)) == b"vertex"
    return PointFile.of(
        path, columns, faces, partial(_copy_with, path, columns) if splices else None
    )


def write_ply(path: Path, columns: Columns, faces: np.ndarray | None) -> None:
    columns = {name: _storable(values, "<") for name, values in columns.items()}
    records = as_records(columns)
    header = [b"ply\nformat binary_little_endian 1.0\nelement vertex %d\n" % len(records)]
    header += _properties(columns)
    if faces is not None:
        header.append(b"element face %d\nproperty list uchar int vertex_indices\n" % len(faces))
    with path.open("wb") as file:
        file.writelines([*header, b"end_header\n"])
        records.tofile(file)
        if faces is not None:
            triangles = {"count": np.full(len(faces), 3, "u1"), "corners": faces.astype("<i4")}
            as_records(triangles).tofile(file)


def _copy_with(source: Path, columns: Columns, path: Path, added: Columns) -> None:
    with source.open("rb") as file, path.open("wb") as out:
        header = _read_header(source, file)
        properties = [n for n, line in enumerate(header) if line.startswith(b"property")]
        renamed = make_way(list(columns), added)
        for line, name in zip(properties, columns, strict=False):
            if name in renamed:
                declaration = header[line].rsplit(None, 1)[0]
                header[line] = b"%s %s\n" % (declaration, renamed[name].encode())
        end = properties[len(columns) - 1] + 1
        out.writelines([*header[:end], *_properties(added), *header[end:]])

        count = len(next(iter(columns.values())))
        if b"ascii" in header[1].lower():
            for row, more in zip(islice(file, count), format_rows(added, " "), strict=True):
                out.write(b"%s %s\n" % (row.rstrip(), more.encode()))
        else:
            order = ">" if b"big" in header[1] else "<"
            added = {name: _storable(values, order) for name, values in added.items()}
            as_records(extended(columns, added)).tofile(out)
            file.seek(count * sum(values.itemsize for values in columns.values()), 1)
        shutil.copyfileobj(file, out)


def _read_header(path: Path, file: BinaryIO) -> list[bytes]:
    header = []
    for line in islice(iter(lambda: file.readline(4096), b""), _MAX_HEADER_LINES):
        header.append(line)
        if line.strip() == b"end_header" and b"ply" in header[0].lower():
            return header
    raise InputError(f"{path}: has no PLY header, from 'ply' to 'end_header'. Get the file again.")


def _properties(columns: Columns) -> list[bytes]:
    return [
        f"property {_TYPES[values.dtype.str[1:]]} {'_'.join(name.split())}\n".encode()
        for name, values in columns.items()
    ]


def _storable(values: np.ndarray, order: str) -> np.ndarray:
    kind = values.dtype.str[1:] if values.dtype.str[1:] in _TYPES else "f8"
    return values.astype(order + kind, copy=False)
