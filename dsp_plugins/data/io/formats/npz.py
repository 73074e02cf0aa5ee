"""NumPy's NPZ: an archive with one array for the positions, and one for each other field."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from ....errors import InputError
from ..column_guessing import name_columns
from ..columns import Columns, extended
from ..point_file import PointFile
from ..point_stream import PointStream
from ..positions import position_columns
from ..records import columns_of
from .npy import check, is_channels_first, whole_table

__all__ = ["check", "read", "write"]

_POSITIONS = ("xyz", "points", "pos", "coord", "coords", "vertices", "x")
_FIELD_NAMES = {"rgb": "color", "colors": "color", "normals": "normal", "labels": "label"}
# Measured positions compress to about half their size, and a regular grid to about a tenth.
_BEST_COMPRESSION = 100
_HARMLESS_BYTES = 1 << 25


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    arrays = _load_archive(path)
    others = dict(arrays)
    is_mesh = "faces" in others and others["faces"].shape[1:] == (3,)
    faces = others.pop("faces") if is_mesh and others["faces"].dtype.kind in "iu" else None

    transposed = False
    key = next((key for key in _POSITIONS if key in others and others[key].ndim > 1), None)
    if key is None and (axes := position_columns(others)):
        columns, count = {}, others[axes[0]].size
    else:
        key = key or next((key for key in _POSITIONS if key in others), None)
        if key is None and len(others) != 1:
            raise InputError(
                f"{path}: has {', '.join(arrays)}, but none of {', '.join(_POSITIONS)}."
            )
        table = others.pop(key or next(iter(others)))
        transposed = is_channels_first(path, table, names)
        table = table.T if transposed else table
        columns, count = columns_of(table) or name_columns(path, table, names), len(table)

    for name, values in others.items():
        values = values.T if transposed and values.shape[-1:] == (count,) else values
        name = _FIELD_NAMES.get(name, name)
        if values.shape[:1] == (count,) and not (name in ("x", "y", "z") and name in columns):
            columns[name] = values[:, 0] if values.shape[1:] == (1,) else values
    return PointFile.of(path, columns, faces, partial(_copy_with, arrays))


def write(points: PointStream, path: Path, added: Columns) -> None:
    faces = {} if points.faces is None else {"faces": points.faces}
    _copy_with(whole_table(points, path, added), path, faces)


def _load_archive(path: Path) -> dict[str, np.ndarray]:
    with ZipFile(path) as archive:
        size, expanded = path.stat().st_size, sum(entry.file_size for entry in archive.infolist())
        if expanded > max(_HARMLESS_BYTES, _BEST_COMPRESSION * size):
            raise InputError(
                f"{path}: expands from {size:,} to {expanded:,} bytes, which no scan does. "
                "If it is one, save it with np.savez, which does not compress."
            )
        # Reading an entry whole verifies its checksum.
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(BytesIO(archive.read(name)))
            for name in archive.namelist()
        }


def _copy_with(arrays: Columns, path: Path, added: Columns) -> None:
    # np.savez takes the names as keywords, so it would fail on an array called "file".
    with ZipFile(path, "w") as archive:
        for name, values in extended(arrays, added).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, values, allow_pickle=False)
