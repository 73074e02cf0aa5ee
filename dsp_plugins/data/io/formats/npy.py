"""NumPy's NPY: a structured array, or a table with a row or a column for each point."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ....errors import InputError
from ....files import reading
from ..column_guessing import name_columns
from ..columns import Columns, extended
from ..limits import check_claim, damaged
from ..point_file import PointFile
from ..point_stream import PointStream
from ..positions import names_with_unit
from ..records import as_records, columns_of, save_array

_MOST_CHANNELS = 16  # A table that has no more rows than this, and more columns, is transposed.


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    array = load_array(path)
    if columns := columns_of(array):
        return PointFile.of(path, columns, copy_with=partial(_copy_records, columns))
    transposed = is_channels_first(path, array, names)
    table = array.T if transposed else array
    columns = name_columns(path, table, names)
    return PointFile.of(path, columns, copy_with=partial(_copy_table, table, transposed))


def check(points: PointStream, path: Path, added: Columns) -> None:
    names_with_unit(path, points.template.metres_per_unit)


def write(points: PointStream, path: Path, added: Columns) -> None:
    save_array(path, as_records(whole_table(points, path, added)))


def whole_table(points: PointStream, path: Path, added: Columns) -> dict[str, np.ndarray]:
    """Returns all rows, for the output ``path`` whose format is not written in chunks."""
    axes = names_with_unit(path, points.template.metres_per_unit)
    return points.table(slice(0, points.count), added, axes)


def load_array(path: Path) -> np.ndarray:
    """Reads an NPY file, whose header must agree with its size."""
    with reading(path, "a NumPy array"):
        mapped = np.lib.format.open_memmap(path, "r")  # This checks the size without allocating.
        count = len(mapped) if mapped.ndim else 0
        check_claim(path, count, 0)
        if mapped.offset + mapped.nbytes != path.stat().st_size:
            raise damaged(path, f"It holds more than the {count:,} rows that its header promises.")
        return np.array(mapped)


def is_channels_first(path: Path, array: np.ndarray, names: Sequence[str] | None) -> bool:
    """Returns whether an array has the shape (C, N), which networks in PyTorch often use."""
    if array.ndim != 2:
        return False
    rows, columns = array.shape
    if names is not None:
        return rows == len(names) != columns
    if rows == 3 < columns <= _MOST_CHANNELS:
        raise InputError(
            f"{path}: has shape {array.shape}, which could be 3 points or {columns}. Name the "
            "values of one point with --columns (columns= in Python)."
        )
    return 3 <= rows <= _MOST_CHANNELS < columns


def _copy_records(columns: Columns, path: Path, added: Columns) -> None:
    save_array(path, as_records(extended(columns, added)))


def _copy_table(table: np.ndarray, transposed: bool, path: Path, added: Columns) -> None:
    wider = np.column_stack([table, *added.values()])
    save_array(path, wider.T if transposed else wider)
