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
from .columns import distinct, field_name
from .positions import position_columns

PADDING = ' \t\r\n;,"'
COMMENT_MARKS = "#/ "  # A header may be written as a comment.
_DELIMITERS = (";", ",", "\t", None)  # None stands for any amount of white space.
_WORD = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?')  # A unit belongs to the word before.
_SPREADSHEET_ERROR = re.compile("#N/A|#[A-Z/0]+[!?]")
_SUMMARY_ROW = re.compile(r'[\s"]*(totals?|sum|average|mean)[:"]*[,;\s]', re.IGNORECASE)
_MAX_PREAMBLE = 1000  # The most lines that may stand above the first row of numbers.


class NoNumbers(InputError):
    """A text file is not a table at all."""


class Dialect(NamedTuple):
    """How a table separates its cells, and whether a comma may be a decimal mark."""

    delimiter: str | None
    decimal_commas: bool = False

    def split(self, line: str) -> list[str]:
        """Returns the cells of a line."""
        if self.delimiter is None:
            cells = _WORD.findall(line)
        else:
            cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return [cell.strip(PADDING) for cell in cells]

    def names(self, line: str) -> list[str]:
        """Returns the cells of a header line."""
        return self.split(line.lstrip(COMMENT_MARKS))

    def numeric(self, line: str) -> list[bool]:
        """Returns whether each cell of a line is a number."""
        mark = "," if self.decimal_commas else "."
        return [_is_number(cell.replace(mark, ".")) for cell in self.split(line)]


class Table(NamedTuple):
    """The numbers of a text file, and where they lie in it. Lines are numbered from 1.

    Attributes:
        values: (rows, columns) float64 numbers. Columns of text are left out.
        names: The names of those columns, or ``None`` if there is no header.
        dialect: How the rows are written.
        header_line: The number of the header's line, if there is one.
        first_line: The number of the line of the first row.
        has_text: Whether some columns hold text, in which ``#`` does not start a comment.
    """

    values: np.ndarray
    names: list[str] | None
    dialect: Dialect
    header_line: int | None
    first_line: int
    has_text: bool = False


def read_table(path: Path, *, min_columns: int = 3, max_rows: int | None = None) -> Table:
    """Reads the rows of numbers below any title, header or count.

    The first row of numbers settles the delimiter, and whether commas are decimal marks.

    Args:
        path: A UTF-8 text file.
        min_columns: The fewest numbers that a row has. The default is 3.
        max_rows: The most rows to read. By default, all are read.
    """
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        return parse_table(file, path, min_columns=min_columns, max_rows=max_rows)


def parse_table(
    file: Iterable[str], path: Path, *, min_columns: int = 3, max_rows: int | None = None
) -> Table:
    """Does what :func:`read_table` does, on the lines ``file`` that were read from ``path``."""
    lines = _Lines(file)
    preamble: dict[int, str] = {}
    headers: dict[int, str] = {}  # The lines of the preamble that name the positions.
    for first in islice(lines, _MAX_PREAMBLE):
        if dialect := _dialect_of(first, headers, min_columns):
            break
        _refuse_damaged_first_row(path, lines.number, first, headers)
        preamble[lines.number] = first
        if not headers and _header_dialect(first):
            headers[lines.number] = first
    else:
        spaced = {number: re.sub("[;,]", " ", line) for number, line in preamble.items()}
        _refuse_damaged_rows(path, spaced, Dialect(None), min_columns)
        raise NoNumbers(
            f"{path}: has no row of {min_columns} or more numbers. Save the table as UTF-8 text."
        )

    first_line, numeric = lines.number, dialect.numeric(first)
    _refuse_damaged_rows(path, preamble, dialect, len(numeric))
    header_line = _header_among(preamble, dialect, len(numeric))
    header_line = header_line or _unfamiliar_header(preamble, dialect, len(numeric))
    names = None if header_line is None else dialect.names(preamble[header_line])
    has_text = sum(numeric) < len(names or numeric)

    rows = _Rows(chain([first], lines), dialect)
    try:
        values = np.loadtxt(
            rows,
            delimiter=dialect.delimiter,
            comments=None if has_text else "#",
            quotechar='"',
            usecols=np.flatnonzero(numeric).tolist() if has_text else None,
            ndmin=2,
            max_rows=max_rows,
        )
    except ValueError:
        raise _bad_row(path, lines.number, lines.latest, sum(numeric)) from None
    if max_rows is None and rows.count != len(values):
        raise InputError(f"{path}: has a quoted cell that spans lines. Give each point one line.")
    if has_text and _SUMMARY_ROW.match(lines.latest):
        raise InputError(f"{path}, line {lines.number}: is a summary, not a point. Delete it.")
    if rows.saw_decimal_comma and rows.line_with_point and not has_text:
        raise InputError(
            f"{path}: has decimal commas, but also points, as in {rows.line_with_point[:80]!r}. "
            "Save numbers without thousands separators."
        )
    if names is not None:
        names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
        names = distinct(compress(names, numeric))
    dialect = dialect._replace(decimal_commas=rows.saw_decimal_comma)
    return Table(values, names, dialect, header_line, first_line, has_text)


def empty_table(lines: Iterable[str]) -> Table | None:
    """Returns a table without rows if the lines are blank, or end with a header of positions."""
    filled = _Lines(lines)
    count = len(list(islice(filled, _MAX_PREAMBLE)))
    if not count:
        return Table(np.zeros((0, 3)), None, Dialect(None), None, 1)
    if count == _MAX_PREAMBLE or not (dialect := _header_dialect(filled.latest)):
        return None
    names = distinct(dialect.names(filled.latest))
    return Table(np.zeros((0, len(names))), names, dialect, filled.number, filled.number + 1)


def is_row(line: str) -> bool:
    """Returns whether a line below the header holds a point, and is not blank or a comment."""
    return line.lstrip(PADDING)[:1] not in ("", "#")


class _Lines:
    """The lines that are not blank. It remembers the latest, for an error to quote."""

    def __init__(self, file: Iterable[str]) -> None:
        self.number, self.latest = 0, ""
        self._lines = self._read(file)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _read(self, file: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(file, 1):
            if line.strip(PADDING):
                # A spreadsheet's error value is a bad cell, and must not pass for a comment.
                if "#" in line and _SPREADSHEET_ERROR.match(line.lstrip(PADDING)):
                    line = line.replace("#", "", 1)
                self.number, self.latest = number, line.rstrip(" \t\r\n;,")
                yield self.latest


class _Rows:
    """The lines that hold points, with decimal points. It counts them as they are parsed."""

    def __init__(self, lines: Iterable[str], dialect: Dialect) -> None:
        self._lines, self._decimal_commas = lines, dialect.decimal_commas
        self.count, self.saw_decimal_comma, self.line_with_point = 0, False, ""

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            if "#" in line and not is_row(line):
                continue
            if self._decimal_commas:
                numbers = line.partition("#")[0]
                self.saw_decimal_comma |= "," in numbers
                if "." in numbers:
                    self.line_with_point = line
                line = line.replace(",", ".")
            self.count += 1
            yield line


def _dialect_of(line: str, headers: dict[int, str], min_columns: int) -> Dialect | None:
    """Returns the dialect in which a line is all numbers, or has numbers under x, y and z."""
    for delimiter in _DELIMITERS:
        dialect = Dialect(delimiter, decimal_commas=delimiter != "," and "." not in line)
        numeric = dialect.numeric(line)
        if len(numeric) < max(min_columns, 2 if delimiter else 1) or not any(numeric):
            continue
        if all(numeric):
            return dialect
        if header := _header_among(headers, dialect, len(numeric)):
            names = dialect.names(headers[header])
            if is_row(line) and position_columns(list(compress(names, numeric))):
                return dialect
    return None


def _header_dialect(line: str) -> Dialect | None:
    dialects = map(Dialect, _DELIMITERS)
    return next((dialect for dialect in dialects if position_columns(dialect.names(line))), None)


def _header_among(preamble: dict[int, str], dialect: Dialect, width: int) -> int | None:
    """Returns the number of the line that names the positions, unlike a title or a row of units."""
    for number, line in preamble.items():
        names = dialect.names(line)
        # With a delimiter, the last cells of a row may be empty.
        fits = len(names) >= width if dialect.delimiter else len(names) == width
        if fits and (position_columns(names) or {"x", "y"} <= set(map(field_name, names))):
            return number
    return None


def _unfamiliar_header(preamble: dict[int, str], dialect: Dialect, width: int) -> int | None:
    """Returns the number of the last line above the rows, if it has one word for each column.

    Its names do not say which columns are the positions, so the user will be asked.
    """
    number = next(reversed(preamble), None)
    if number is None or len(dialect.names(preamble[number])) != width:
        return None
    could_be_a_title = width <= 3 or preamble[number].startswith("#")
    return None if dialect.delimiter is None and could_be_a_title else number


def _refuse_damaged_rows(
    path: Path, preamble: dict[int, str], dialect: Dialect, width: int
) -> None:
    """A line that is mostly numbers is not a title, and must not be skipped."""
    for number, line in preamble.items():
        numeric = dialect.numeric(line)
        if sum(numeric) >= max(2, 2 * len(numeric) / 3) and not line.startswith(("#", "//")):
            raise _bad_row(path, number, line, width)


def _refuse_damaged_first_row(path: Path, number: int, line: str, headers: dict[int, str]) -> None:
    """Below the header, a line with numbers for some of x, y and z is a point."""
    for header in headers.values():
        dialect = _header_dialect(header)
        if dialect and is_row(line):
            names = dialect.names(header)
            cells = dict(zip(names, dialect.split(line), strict=False))
            axes = (cells.get(axis, "").replace(",", ".") for axis in position_columns(names))
            if 0 < sum(map(_is_number, axes)) < 3 <= len(cells) and len(cells) >= len(names) - 1:
                raise _bad_row(path, number, line, 3)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell


def _bad_row(path: Path, number: int, line: str, columns: int) -> InputError:
    return InputError(
        f"{path}, line {number}: expected {columns} numbers but found {line[:80]!r}. "
        "Correct or delete that line, and save numbers without thousands separators."
    )
