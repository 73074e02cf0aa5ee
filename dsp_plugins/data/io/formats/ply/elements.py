"""Reading the rows of a PLY element.

A list property makes rows differ in length. Nearly always all lists have one length, as in a
mesh of triangles, so the rows are first tried as records with the layout of the first row.
"""

import struct
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...limits import check_claim, damaged
from ...records import parse_records, read_records
from .header import Element, Header

_Row = list[tuple]  # The values of each property. A property that is not a list has one.


class Rows(NamedTuple):
    """The contents of an element.

    Attributes:
        columns: The scalar properties, and as (N, length) those lists that have one length.
        uneven_lists: The list properties whose length varies.
        sizes: The bytes of every binary row, or of each row if they differ.
    """

    columns: dict[str, np.ndarray]
    uneven_lists: dict[str, list[tuple]]
    sizes: int | list[int]


def read_rows(path: Path, file: BinaryIO, header: Header, element: Element) -> Rows:
    """Reads an element from the current position of ``file``."""
    check_claim(path, element.count, element.count * len(element.properties))
    if not element.count or not element.properties:
        return _from_records(element, np.zeros(0, record_type(element)))
    if header.is_text:
        return _read_text(path, file, element)
    return _read_binary(path, file, element)


def record_type(element: Element, row: _Row | None = None) -> np.dtype:
    """Returns the layout of a row whose lists are as long as those of ``row``, or empty."""
    fields: list[tuple] = []
    for number, (name, dtype, length_type, _) in enumerate(element.properties):
        if length_type is None:
            fields.append((name, dtype))
        else:
            length = len(row[number]) if row else 0
            fields += [(f"(length of {name})", length_type), (name, dtype, (length,))]
    return np.dtype(fields)


def text_rows(file: BinaryIO, count: int) -> Iterator[bytes]:
    """Yields the next ``count`` lines that are not blank."""
    return islice(filter(bytes.strip, file), count)


def _read_text(path: Path, file: BinaryIO, element: Element) -> Rows:
    start, lines = file.tell(), text_rows(file, element.count)
    first = next(lines, b"")
    try:
        dtype = record_type(element, _parse_row(element, first))
        records = parse_records(chain([first], lines), dtype)
        if len(records) == element.count and _lists_are_even(element, records):
            return _from_records(element, records)
    except ValueError:
        if not element.has_lists:
            raise
    file.seek(start)
    rows = [_parse_row(element, line) for line in text_rows(file, element.count)]
    if len(rows) != element.count:
        raise damaged(path, f"It promises {element.count:,} rows of {element.name}, but has fewer.")
    return _from_rows(element, rows, 0)


def _read_binary(path: Path, file: BinaryIO, element: Element) -> Rows:
    start, size = file.tell(), path.stat().st_size
    dtype = record_type(element, _unpack_row(element, file, size))
    file.seek(start)
    if start + element.count * dtype.itemsize <= size:
        records = read_records(file, dtype, element.count)
        if _lists_are_even(element, records):
            return _from_records(element, records)
    file.seek(start)
    rows, ends = [], [start]
    for _ in range(element.count):
        rows.append(_unpack_row(element, file, size))
        ends.append(file.tell())
    return _from_rows(element, rows, np.diff(ends).tolist())


def _parse_row(element: Element, line: bytes) -> _Row:
    numbers, row, used = tuple(map(float, line.split())), [], 0
    for column in element.properties:
        length = 1
        if column.length_type is not None and used < len(numbers):
            length, used = max(0, int(numbers[used])), used + 1
        row.append(numbers[used : used + length])
        used += length
    if used != len(numbers):
        raise ValueError(f"a row of {element.name} does not match its header: {line[:80]!r}")
    return row


def _unpack_row(element: Element, file: BinaryIO, file_size: int) -> _Row:
    def unpack(dtype: np.dtype, count: int) -> tuple:
        data = file.read(count * dtype.itemsize) if 0 <= count <= file_size else b""
        if len(data) != count * dtype.itemsize:
            raise EOFError(f"it ends before its last {element.name}")
        letter = {"i8": "q", "u8": "Q"}.get(dtype.str[1:], dtype.char)
        return struct.unpack(f"{'>' if dtype.byteorder == '>' else '<'}{count}{letter}", data)

    return [
        unpack(dtype, 1 if length_type is None else unpack(length_type, 1)[0])
        for _, dtype, length_type, _ in element.properties
    ]


def _lists_are_even(element: Element, records: np.ndarray) -> bool:
    return all(
        (records[f"(length of {column.name})"] == records[column.name].shape[1]).all()
        for column in element.properties
        if column.length_type is not None
    )


def _from_records(element: Element, records: np.ndarray) -> Rows:
    native = records.astype(records.dtype.newbyteorder("="), copy=False)
    columns = {column.name: native[column.name] for column in element.properties}
    return Rows(columns, {}, records.itemsize)


def _from_rows(element: Element, rows: list[_Row], sizes: int | list[int]) -> Rows:
    columns, uneven_lists = {}, {}
    for number, (name, dtype, length_type, _) in enumerate(element.properties):
        values = [row[number] for row in rows]
        if length_type is None:
            columns[name] = np.array(values, dtype.newbyteorder("="))[:, 0]
        else:
            uneven_lists[name] = values
    return Rows(columns, uneven_lists, sizes)
