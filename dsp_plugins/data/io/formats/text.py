"""XYZ, PTS, TXT, CSV and ASC, with the side file of labels that Semantic3D uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ..column_guessing import name_columns
from ..columns import Columns, make_way, rows_of
from ..limits import damaged
from ..point_file import PointFile
from ..point_stream import PointStream, row_slices
from ..positions import names_with_unit
from ..records import as_number_type
from ..side_labels import with_side_labels
from ..table import (
    COMMENT_MARKS,
    PADDING,
    NoNumbers,
    Table,
    empty_table,
    is_row,
    parse_table,
    read_table,
)

_ROWS_FORMATTED_AT_ONCE = 1 << 16
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA_START = re.compile(r"^'?(?=[-=+@])")


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    counts: list[int] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = partial(_without_counts, file, counts) if _is_pts(path) else lambda: file
        try:
            table = parse_table(lines(), path)
        except NoNumbers:
            file.seek(0)
            if (empty := empty_table(lines())) is None:
                raise
            table = empty
    if counts and sum(counts) != len(table.values):
        raise damaged(path, f"It promises {sum(counts):,} points, and has {len(table.values):,}.")

    values = table.values
    if names is not None and not len(values):
        values = np.zeros((0, len(names)))
    names = names or (table.names and [_FORMULA_START.sub("", name) for name in table.names])
    columns = name_columns(path, values, names)
    if (labels := path.with_suffix(".labels")).is_file() and len(values):
        columns = with_side_labels(columns, labels, read_table(labels, min_columns=1).values[:, 0])
    return PointFile.of(path, columns, copy_with=partial(_copy_with, path, table))


def check(points: PointStream, path: Path, added: Columns) -> None:
    names_with_unit(path, points.template.metres_per_unit)


def write(points: PointStream, path: Path, added: Columns) -> None:
    delimiter = "," if path.suffix.lower() == ".csv" else " "
    axes = names_with_unit(path, points.template.metres_per_unit)
    header = _header(points.table(slice(0, 0), added, axes), delimiter)
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{points.count}\n# {header}\n" if _is_pts(path) else f"{header}\n")
        for rows in row_slices(points.count):
            lines = format_rows(points.table(rows, added, axes), delimiter)
            file.writelines(f"{line}\n" for line in lines)


def format_rows(columns: Columns, delimiter: str) -> Iterator[str]:
    """Yields each row as text, every number in the fewest digits that read back exactly."""
    for rows in row_slices(len(next(iter(columns.values()), ())), _ROWS_FORMATTED_AT_ONCE):
        arrays = map(as_number_type, rows_of(columns, rows).values())
        cells = (values.astype(str).tolist() for values in arrays)
        yield from map(delimiter.join, zip(*cells, strict=True))


def _copy_with(source: Path, table: Table, path: Path, added: Columns) -> None:
    """Appends to each line, so that every digit and every column of text stays as it was."""
    dialect, delimiter = table.dialect, table.dialect.delimiter or " "
    additions = format_rows(added, delimiter)
    width, is_pts = 0, _is_pts(source)
    with (
        source.open(encoding="utf-8-sig", errors="surrogateescape") as lines,
        path.open("w", encoding="utf-8", errors="surrogateescape") as out,
    ):
        for number, line in enumerate(islice(lines, table.first_line - 1), 1):
            if number == table.header_line:
                names = dialect.names(line.rstrip(PADDING[:-1]))
                renamed, width = make_way(names, added), len(names)
                marks = line[: len(line) - len(line.lstrip(COMMENT_MARKS))]
                names = [renamed.get(name, name) for name in names]
                line = f"{marks}{_header([*names, *added], delimiter)}\n"
            out.write(line)
        for line in lines:
            if added and is_row(line) and not (is_pts and _is_count(line)):
                cells, mark, remark = (line, "", "") if table.has_text else line.partition("#")
                cells = cells.rstrip(PADDING[:-1])
                if table.has_text:  # Its last cells may be empty.
                    cells += delimiter * (width - len(dialect.split(cells)))
                more = next(additions).replace(".", "," if dialect.decimal_commas else ".")
                line = f"{cells}{delimiter}{more}{mark and ' #'}{remark.rstrip()}\n"
            out.write(line)


def _header(names: Iterable[str], delimiter: str) -> str:
    """Joins names so that each reads back as one cell of text."""
    cells = (" ".join(name.replace('"', "'").split()) for name in names)
    cells = (_FORMULA_START.sub("'", cell) for cell in cells)
    return delimiter.join(f'"{cell}"' if delimiter in cell else cell for cell in cells)


def _without_counts(lines: Iterable[str], counts: list[int]) -> Iterator[str]:
    """Blanks the line that starts each block of a PTS file, and appends its count to ``counts``."""
    counts.clear()
    for line in lines:
        if _is_count(line):
            counts.append(int(line.strip(PADDING)))
            line = ""
        yield line


def _is_count(line: str) -> bool:
    return line.strip(PADDING).isdecimal()


def _is_pts(path: Path) -> bool:
    return path.suffix.lower() == ".pts"
