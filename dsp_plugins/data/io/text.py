"""XYZ, PTS, TXT and CSV."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ...errors import InputError
from .point_file import Columns, PointFile, field_name, make_way
from .table import PADDING, Table, read_table
from .unnamed import name_columns

_BLOCK = 1 << 16  # Rows formatted at once.


def read_text(path: Path, names: Sequence[str] | None) -> PointFile:
    table = read_table(path)
    if (
        path.suffix.lower() == ".pts"
        and table.header.isdigit()
        and int(table.header) > len(table.values)
    ):
        raise InputError(f"{path}: is cut off. It promises {table.header} points. Get it again.")
    if names is None and table.names and not any(map(str.isdigit, table.names)):
        names = table.names if _is_header(table) else None
    columns = name_columns(path, table.values, names)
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


def _is_header(table: Table) -> bool:
    """As against a title that happens to have as many words as there are columns."""
    names = set(map(field_name, table.names or ()))
    return table.delimiter is not None or bool(names & {"x", "y", "easting", "northing"})


def _copy_with(source: Path, table: Table, path: Path, added: Columns) -> None:
    """Appends to each line, so that every digit stays as it was."""
    delimiter, rows = table.delimiter or " ", format_rows(added, table.delimiter or " ")
    with source.open(encoding="utf-8-sig") as lines, path.open("w", encoding="utf-8") as out:
        for line in islice(lines, table.first_line - 1):
            if table.names and _is_header(table) and line.strip().startswith(table.header):
                renamed = make_way(table.names, added)
                names = [renamed.get(name, name) for name in table.names]
                line = delimiter.join([*names, *added]) + "\n"
            out.write(line)
        for line in lines:
            numbers, mark, remark = line.rstrip("\n").partition("#")
            if numbers.strip(PADDING):
                more = next(rows).replace(".", ",") if table.decimal_commas else next(rows)
                line = f"{numbers.rstrip(PADDING[:-1])}{delimiter}{more}{mark and ' #'}{remark}\n"
            out.write(line)
