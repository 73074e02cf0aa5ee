"""NumPy's structured arrays, which have the layout of the rows of a binary file."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from .columns import Columns


def as_records(columns: Columns) -> np.ndarray:
    """Interleaves columns of equal length into one structured array."""
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        records[name] = values
    return records


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    """Returns a view of each field of a structured array. A plain array has none."""
    return {name: records[name] for name in records.dtype.names or ()}


def widened(records: np.ndarray, added: Columns) -> np.ndarray:
    """Appends columns to each record, whose own bytes are copied as one opaque field."""
    return as_records({"(record)": records.view(f"V{records.itemsize}"), **added})


def as_number_type(values: np.ndarray, byte_order: str = "<") -> np.ndarray:
    """Converts booleans and half-precision floats, which point formats lack, without loss."""
    code = values.dtype.str[1:]
    return values.astype(byte_order + {"b1": "u1", "f2": "f4"}.get(code, code), copy=False)


def read_records(file: BinaryIO, dtype: np.dtype, count: int) -> np.ndarray:
    """Reads ``count`` binary records from the current position of ``file``."""
    records = np.fromfile(file, dtype, count)
    if len(records) != count:
        raise EOFError("it ends before its last point")
    return records


def parse_records(
    lines: Iterable[str] | Iterable[bytes],
    dtype: np.dtype,
    converters: Mapping[Any, Callable[[str], float]] | None = None,
) -> np.ndarray:
    """Parses lines of numbers that white space separates into records.

    Args:
        lines: One line per record.
        dtype: The structured type of a record.
        converters: A function that parses the number at a given place in each line.

    Raises:
        ValueError: If a line has too few or too many numbers, or one does not fit its type.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no data")
        table = np.loadtxt(lines, ndmin=2, converters=converters, encoding="latin-1")
    records = np.empty(len(table), dtype)
    columns = columns_of(records)
    ends = np.cumsum([math.prod(values.shape[1:]) for values in columns.values()])
    if len(table) and table.shape[1] != ends[-1]:
        raise ValueError(f"its rows have {table.shape[1]} numbers, and its header names {ends[-1]}")
    for (name, values), numbers in zip(columns.items(), np.split(table, ends, 1), strict=False):
        numbers = numbers.reshape(values.shape)
        with np.errstate(all="ignore"):
            values[...] = numbers
        if values.dtype.kind != "f" and not np.array_equal(values, numbers):
            raise ValueError(f"its {name} has values that do not fit the type {values.dtype.name}")
    return records


def write_records(file: BinaryIO, records: np.ndarray) -> None:
    """Writes the bytes of an array. NumPy's ``tofile`` would not notice a disk that fills up."""
    file.write(np.ascontiguousarray(records).view(np.uint8).data)


def save_array(path: Path, array: np.ndarray) -> None:
    """Writes an NPY file. Unlike ``np.save``, it raises an error whenever the disk fills up."""
    with path.open("wb") as file:
        # Given a real file, NumPy would bypass its ``write`` method and call ``tofile``.
        np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)
