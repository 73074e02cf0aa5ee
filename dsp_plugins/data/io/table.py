"""Tables of numbers in delimited text."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...files import reading
from .columns import field_name

PADDING = ' \t\r\n;,"'
_DELIMITERS = (";", ",", "\t", None)  # None is any run of white space.
_SPREADSHEET_ERROR = re.compile("#N/A|#[A-Z/0]+[!?]")
_MAX_PREAMBLE = 1000  # Lines above the first row of numbers.


class NoNumbers(InputError):
    """A text file is not a table at all."""


class Dialect(NamedTuple):
    delimiter: str | None
    decimal_commas: bool

    def split(self, line: str) -> list[str]:
        fields = (
            next(csv.reader([line], delimiter=self.delimiter)) if self.delimiter else line.split()
        )
        return [field.strip(PADDING) for field in fields]

    def numeric(self, line: str) -> list[bool]:
        mark = "," if self.decimal_commas else "."
        return [_is_number(field.replace(mark, ".")) for field in self.split(line)]


class Table(NamedTuple):
    values: np.ndarray  # (rows, columns) float64. Columns of text are left out.
    names: list[str] | None  # Of those columns, if a header names them.
    dialect: Dialect
    preamble: dict[int, str]  # The lines above the numbers, by their number from 1.
    header_line: int | None
    first_line: int


def read_table(path: Path, *, min_columns: int = 3, max_rows: int | None = None) -> Table:
    """Reads rows of numbers, below any title, header or count.

    The first row of numbers settles the delimiter, and whether commas are decimal marks.
    """
    with reading(path, "UTF-8 text"), path.open(encoding="utf-8-sig") as file:
        return parse_table(file, path, min_columns=min_columns, max_rows=max_rows)


def parse_table(
    file: Iterable[str], path: Path, *, min_columns: int = 3, max_rows: int | None = None
) -> Table:
    """:func:`read_table` on lines that are already open or read."""
    lines = _Lines(file)
    preamble: dict[int, str] = {}
    for first in islice(lines, _MAX_PREAMBLE):
        if dialect := _dialect_of(first, preamble, min_columns):
            break
        preamble[lines.number] = first
    else:
        spaced = {number: re.sub("[;,]", " ", line) for number, line in preamble.items()}
        _refuse_damaged_rows(path, spaced, Dialect(None, False), min_columns)
        raise NoNumbers(f"{path}: has no row of {min_columns} or more numbers.")

    first_line, numeric = lines.number, dialect.numeric(first)
    _refuse_damaged_rows(path, preamble, dialect, len(numeric))
    header_line = _header_among(preamble, dialect, len(numeric))

    rows: Iterable[str] = chain([first], lines)
    if dialect.decimal_commas:
        rows = (row.replace(",", ".") for row in rows)
    kept = None if all(numeric) else np.flatnonzero(numeric).tolist()
    try:
        values = np.loadtxt(
            rows,
            delimiter=dialect.delimiter,
            quotechar='"',
            usecols=kept,
            ndmin=2,
            max_rows=max_rows,
        )
    except UnicodeError:
        raise
    except ValueError:
        raise _bad_row(path, lines.number, lines.latest, sum(numeric)) from None
    names = None
    if header_line is not None:
        names = list(compress(header_names(preamble[header_line], dialect), numeric))
    return Table(values, names, dialect, preamble, header_line, first_line)


def header_names(line: str, dialect: Dialect) -> list[str]:
    return dialect.split(line.lstrip("#/ "))


class _Lines:
    """The lines that hold something. It remembers the latest, for an error to quote."""

    def __init__(self, file: Iterable[str]) -> None:
        self.number, self.latest = 0, ""
        self._lines = self._read(file)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _read(self, file: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(file, 1):
            if line[:1] == "#" and _SPREADSHEET_ERROR.match(line):  # No comment, but a bad cell.
                line = line[1:]
            if line.strip(PADDING):
                self.number, self.latest = number, line.rstrip(" \t\r\n;,")
                yield self.latest


def _dialect_of(line: str, preamble: dict[int, str], min_columns: int) -> Dialect | None:
    """If the line is all numbers; or has numbers where a header has x, y and z."""
    for delimiter in _DELIMITERS:
        dialect = Dialect(delimiter, decimal_commas=delimiter != "," and "." not in line)
        numeric = dialect.numeric(line)
        if len(numeric) < max(min_columns, 2 if delimiter else 1) or not any(numeric):
            continue
        if all(numeric):
            return dialect
        if (header := _header_among(preamble, dialect, len(numeric))) is not None:
            names = map(field_name, header_names(preamble[header], dialect))
            if set(compress(names, numeric)) >= set("xyz"):
                return dialect
    return None


def _header_among(preamble: dict[int, str], dialect: Dialect, width: int) -> int | None:
    """The line that names x and y, as against a title or a row of units."""
    for number, line in preamble.items():
        names = [field_name(name) for name in header_names(line, dialect)]
        if len(names) == width and {"x", "y"} <= set(names):
            return number
    return None


def _refuse_damaged_rows(
    path: Path, preamble: dict[int, str], dialect: Dialect, width: int
) -> None:
    """A line that is mostly numbers is no title, and must not be passed over."""
    for number, line in preamble.items():
        numeric = dialect.numeric(line)
        if sum(numeric) >= max(2, 2 * len(numeric) / 3) and not line.startswith(("#", "//")):
            raise _bad_row(path, number, line, width)


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return field.isascii()


def _bad_row(path: Path, number: int, line: str, columns: int) -> InputError:
    return InputError(
        f"{path}, line {number}: expected {columns} numbers but found {line[:80]!r}. "
        "Mend or delete that line, and save numbers without thousands separators."
    )
