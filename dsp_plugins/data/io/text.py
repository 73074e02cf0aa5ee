"""XYZ, PTS, TXT and CSV."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ...errors import InputError
from .column_guessing import name_columns
from .columns import Columns, make_way
from .point_file import PointFile
from .table import PADDING, Table, header_names, read_table

_BLOCK = 1 << 16  # Rows formatted at once.


def read_text(path: Path, names: Sequence[str] | None) -> PointFile:
    table = read_table(path)
    count = table.preamble.get(1, "") if path.suffix.lower() == ".pts" else ""
    if count.isdigit() and int(count) > len(table.values):
        raise InputError(f"{path}: is cut off. It promises {count} points. Get the file again.")
    columns = name_columns(path, table.values, names or table.names or _other_header(table))
    return PointFile.of(path, columns, copy_with=partial(_copy_with, path, table))


def write_text(path: Path, columns: Columns, faces: np.ndarray | None) -> None:
    delimiter = "," if path.suffix.lower() == ".csv" else " "
    with path.open("w", encoding="utf-8") as file:
        print(*columns, sep=delimiter, file=file)
        file.writelines(f"{row}\n" for row in format_rows(columns, delimiter))


def format_rows(columns: Columns, delimiter: str) -> Iterator[str]:
    """Each number in the fewest digits that read back exactly."""
    for start in range(0, len(next(iter(columns.values()))), _BLOCK):
        cells = (values[start : start + _BLOCK].astype(str).tolist() for values in columns.values())
        yield from map(delimiter.join, zip(*cells, strict=True))


def _other_header(table: Table) -> list[str] | None:
    """Names that lack x and y. They are not guessed at: the order of a survey's axes varies."""
    names = header_names(next(reversed(table.preamble.values()), ""), table.dialect)
    return names if table.dialect.delimiter and len(names) == table.values.shape[1] else None


def _copy_with(source: Path, table: Table, path: Path, added: Columns) -> None:
    """Appends to each line, so that every digit stays as it was."""
    delimiter = table.dialect.delimiter or " "
    rows = format_rows(added, delimiter)
    with source.open(encoding="utf-8-sig") as lines, path.open("w", encoding="utf-8") as out:
        for number, line in enumerate(islice(lines, table.first_line - 1), 1):
            if number == table.header_line:
                names = header_names(table.preamble[number], table.dialect)
                renamed = make_way(names, added)
                line = delimiter.join([*(renamed.get(name, name) for name in names), *added]) + "\n"
            out.write(line)
        for line in lines:
            numbers, mark, remark = line.rstrip("\n").partition("#")
            if numbers.strip(PADDING):
                more = next(rows).replace(".", ",") if table.dialect.decimal_commas else next(rows)
                line = f"{numbers.rstrip(PADDING[:-1])}{delimiter}{more}{mark and ' #'}{remark}\n"
            out.write(line)
