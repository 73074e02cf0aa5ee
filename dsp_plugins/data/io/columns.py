"""A file's named columns: their names, and how further ones join them."""

from collections.abc import Mapping, Sequence

import numpy as np

Columns = Mapping[str, np.ndarray]


def field_name(column: str) -> str:
    """In lower case, without a unit or the prefix that CloudCompare adds."""
    return column.partition("(")[0].partition("[")[0].strip().lower().removeprefix("scalar_")


def make_way(names: Sequence[str], added: Columns) -> dict[str, str]:
    """New names for the columns that ``added`` would overwrite: ``label`` is ``label_original``."""
    taken, renamed = {*map(field_name, names), *added}, {}
    for name in names:
        if field_name(name) in added:
            renamed[name] = f"{field_name(name)}_original"
            while renamed[name] in taken:
                renamed[name] += "_"
            taken.add(renamed[name])
    return renamed


def extended(columns: Columns, added: Columns) -> dict[str, np.ndarray]:
    renamed = make_way(list(columns), added)
    return {renamed.get(name, name): values for name, values in columns.items()} | dict(added)


def as_records(columns: Columns) -> np.ndarray:
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        records[name] = values
    return records


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}
