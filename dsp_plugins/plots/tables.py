"""Tables of scores, as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from io import StringIO

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def format_table(title: str, names: Sequence[str], columns: Mapping[str, Iterable]) -> str:
    table = Table(title, box=box.MARKDOWN)
    for heading in columns:
        table.add_column(Text(heading), justify="right")
    for row in zip(names, *columns.values(), strict=True):
        table.add_row(*map(_cell, row))
    text = StringIO()
    Console(file=text, width=10_000).print(table)
    return text.getvalue().strip()


def _cell(value: float | str | None) -> Text:
    """Returns a ``Text``, so that rich reads no class name as markup."""
    if isinstance(value, int | np.integer | str):
        return Text(str(value))
    return Text("-" if value is None or np.isnan(value) else f"{value:.1f}")
