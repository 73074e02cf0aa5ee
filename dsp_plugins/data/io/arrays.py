"""NumPy's NPY and NPZ, and raw float32 as KITTI has it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import reading
from .column_guessing import name_columns
from .columns import Columns, as_records, columns_of, extended
from .limits import check_claim
from .point_file import PointFile

_KITTI = ("x", "y", "z", "intensity")
_POSITIONS = ("xyz", "points", "pos", "coord", "coords", "vertices")
_PLURALS = {"rgb": "color", "colors": "color", "normals": "normal", "labels": "label"}


def read_npy(path: Path, names: Sequence[str] | None) -> PointFile:
    with reading(path, "a NumPy array"):
        array = np.load(path, mmap_mode="r")  # Mapping checks the size, and allocates nothing.
    check_claim(path, len(array) if array.ndim else 0, 0)
    array = np.array(array)
    if array.dtype.names:
        columns = columns_of(array)
        return PointFile.of(
            path, columns, None, lambda to, more: write_npy(to, extended(columns, more))
        )
    return PointFile.of(path, name_columns(path, array, names), None, partial(_widen, array))


def read_npz(path: Path, names: Sequence[str] | None) -> PointFile:
    with reading(path, "a NumPy archive"), np.load(path) as archive:
        arrays = dict(archive)
    key = next((key for key in (*_POSITIONS, "x") if key in arrays), None)
    if key is None and len(arrays) != 1:
        raise InputError(f"{path}: has {', '.join(arrays)}, but none of {', '.join(_POSITIONS)}.")
    main = arrays[key or next(iter(arrays))]
    if key == "x" and main.ndim == 1:
        columns = {}
    else:
        columns = columns_of(main) or name_columns(path, main, names)
    for name, values in arrays.items():
        if (values is not main or not columns) and values.shape[:1] == main.shape[:1]:
            columns[_PLURALS.get(name, name)] = values
    return PointFile.of(path, columns, None, lambda to, more: write_npz(to, extended(arrays, more)))


def read_bin(path: Path, names: Sequence[str] | None) -> PointFile:
    """The file does not say how many columns it has, so KITTI's four must show in the values."""
    width = len(names or _KITTI)
    with reading(path, "raw float32 values"):
        count, spare = divmod(path.stat().st_size, 4 * width)
        check_claim(path, count, 0)
        table = np.fromfile(path, "<f4", count * width).reshape(-1, width)
    within_unit = np.asarray(((table >= 0) & (table <= 1)).all(0))
    if spare or (names is None and count and (not within_unit[3] or within_unit.all())):
        raise InputError(
            f"{path}: is not rows of float32 {' '.join(names or _KITTI)}. Name its columns with "
            "--columns (columns= in Python)."
        )
    return PointFile.of(path, name_columns(path, table, names or _KITTI))


def write_npy(path: Path, columns: Columns, faces: np.ndarray | None = None) -> None:
    _save(path, as_records(columns))


def write_npz(path: Path, columns: Columns, faces: np.ndarray | None = None) -> None:
    with path.open("wb") as file:
        np.savez(file, **columns, **({} if faces is None else {"faces": faces}))  # type: ignore[arg-type]


def _widen(array: np.ndarray, path: Path, added: Columns) -> None:
    _save(path, np.column_stack([array, *added.values()]))


def _save(path: Path, array: np.ndarray) -> None:
    with path.open("wb") as file:  # Given a name, NumPy might change its ending.
        np.save(file, array)
