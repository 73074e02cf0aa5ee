"""Tables of numbers in delimited text."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .files import reading

_DELIMITERS = (";", ",", "\t", None)  # None is any run of white space.
PADDING = ' \t\r\n;,"'


class NoNumbers(InputError):
    """A text file is not a table at all."""


class Table(NamedTuple):
    values: np.ndarray  # (rows, columns) float64.
    names: list[str] | None  # From the header row, if there is one that fits.
    delimiter: str | None
    decimal_commas: bool
    header: str  # The last line above the numbers.
    first_line: int  # The number of the first line of numbers, counting from 1.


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
    header = ""
    for first in lines:
        delimiter, decimal_commas, columns = _dialect(first)
        if columns >= min_columns:
            break
        if all(map(_is_number, [*first.translate(_TO_SPACES).split(), ""][:2])):  # No title.
            raise InputError(f"{path}, line {lines.number}: {_expected(min_columns, first)}")
        header = first
    else:
        raise NoNumbers(f"{path}: has no row of {min_columns} or more numbers.")

    first_line = lines.number
    rows: Iterable[str] = chain([first], lines)
    if decimal_commas:
        rows = (row.replace(",", ".") for row in rows)
    try:
        values = np.loadtxt(rows, delimiter=delimiter, quotechar='"', ndmin=2, max_rows=max_rows)
    except UnicodeError:
        raise
    except ValueError:
        raise InputError(
            f"{path}, line {lines.number}: {_expected(columns, lines.latest)}"
        ) from None
    names = [name.strip(PADDING) for name in header.lstrip("#/ ").split(delimiter)]
    fits = header and len(names) == columns
    return Table(
        values, names if fits else None, delimiter, decimal_commas, header.strip(), first_line
    )


class _Lines:
    """The lines that hold something. It remembers the latest, for an error to quote."""

    def __init__(self, file: Iterable[str]) -> None:
        self.number, self.latest = 0, ""
        self._lines = self._read(file)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _read(self, file: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(file, 1):
            if line.strip(PADDING):
                self.number, self.latest = number, line.rstrip(" \t\r\n;,")
                yield self.latest


_TO_SPACES = str.maketrans(';,"', "   ")


def _dialect(line: str) -> tuple[str | None, bool, int]:
    """The delimiter of a row of numbers, whether it has decimal commas, and its width; else 0."""
    for delimiter in _DELIMITERS:
        decimal_commas = delimiter != "," and "." not in line
        fields = (line.replace(",", ".") if decimal_commas else line).split(delimiter)
        if (len(fields) > 1 or delimiter is None) and all(map(_is_number, fields)):
            return delimiter, decimal_commas, len(fields)
    return None, False, 0


def _is_number(field: str) -> bool:
    try:
        float(field.strip(' "'))
    except ValueError:
        return False
    return True


def _expected(columns: int, line: str) -> str:
    return f"expected {columns} numbers but found {line[:80]!r}. Mend or delete that line."
