"""A file's named columns: the fields that they form, and how further columns join them."""

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

Columns = Mapping[str, np.ndarray]

COLOR, NORMAL = ("red", "green", "blue"), ("nx", "ny", "nz")
# The spellings of the fields that have three columns. The first one that a file has is used.
_VECTOR_SPELLINGS = {
    "color": ["red green blue", "r g b", "rf gf bf", "diffuse_red diffuse_green diffuse_blue"],
    "normal": ["nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz"],
}
# Gaussian splats store colour as the constant term of a series of spherical harmonics.
_SPLAT_COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
_CONSTANT_HARMONIC = 0.5 / math.sqrt(math.pi)


def field_name(column: str) -> str:
    """Returns a column's name in lower case, without a unit or the prefix of CloudCompare."""
    return column.partition("(")[0].partition("[")[0].strip().lower().removeprefix("scalar_")


def columns_by_field(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Groups the names of columns by field: three for a colour or a normal, otherwise one."""
    fields: dict[str, tuple[str, ...]] = {}
    for name in names:
        fields.setdefault(field_name(name), (name,))
    for vector, spellings in _VECTOR_SPELLINGS.items():
        for parts in map(str.split, spellings):
            if set(parts) <= set(fields):
                fields[vector] = tuple(fields.pop(part)[0] for part in parts)
                break
    if set(_SPLAT_COLOR) <= set(fields):
        fields.setdefault("color", tuple(fields[part][0] for part in _SPLAT_COLOR))
    return fields


def field_values(columns: Columns, names: tuple[str, ...]) -> np.ndarray:
    """Returns the field that is made of the columns ``names``."""
    if len(names) == 1:
        return columns[names[0]]
    values = np.stack([columns[name] for name in names], 1)
    if field_name(names[0]) == _SPLAT_COLOR[0]:
        return np.clip(0.5 + _CONSTANT_HARMONIC * values, 0, 1)
    return values


def make_way(names: Collection[str], added: Collection[str]) -> dict[str, str]:
    """Returns new names for the columns that ``added`` would overwrite.

    Example:
        >>> make_way(["x", "y", "z", "Label"], ["label", "confidence"])
        {'Label': 'label_original'}
    """
    added_fields = set(map(field_name, added))
    taken, renamed = {*map(field_name, names), *added_fields}, {}
    for name in names:
        if field_name(name) in added_fields:
            renamed[name] = _free_name(f"{field_name(name)}_original", taken)
    return renamed


def extended(columns: Columns, added: Columns) -> dict[str, np.ndarray]:
    """Returns ``columns`` followed by ``added``, renaming any column that is in the way."""
    renamed = make_way(columns, added)
    return {renamed.get(name, name): values for name, values in columns.items()} | dict(added)


def distinct(names: Iterable[str]) -> list[str]:
    """Appends underscores to each name that repeats an earlier one."""
    taken: set[str] = set()
    return [_free_name(name, taken) for name in names]


def flattened(columns: Columns) -> dict[str, np.ndarray]:
    """Splits each column that has several values per point into columns that have one."""
    names: list[str] = []
    arrays: list[np.ndarray] = []
    for name, values in columns.items():
        width = math.prod(values.shape[1:])
        if width == 3 and name in ("color", "normal"):
            names += COLOR if name == "color" else NORMAL
        else:
            names += [name] if width == 1 else [f"{name}_{part}" for part in range(width)]
        arrays += list(values.reshape(len(values), width).T)
    return dict(zip(distinct(names), arrays, strict=True))


def rows_of(columns: Columns, rows: slice) -> dict[str, np.ndarray]:
    """Returns the same rows of every column, without copying them."""
    return {name: values[rows] for name, values in columns.items()}


def _free_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
