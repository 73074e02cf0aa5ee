"""Names for the columns of a table that has none."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError

_COLOR, _NORMAL = ["red", "green", "blue"], ["nx", "ny", "nz"]
_FEW_CLASSES = 64  # A label stays below it; a channel of a colour hardly ever does.


def name_columns(
    path: Path, table: np.ndarray, names: Sequence[str] | None
) -> dict[str, np.ndarray]:
    """By the given names; else by the usual layouts, where the values leave no doubt.

    A column that could be several things is called ``column_4``, or whatever its number is.
    """
    if table.ndim != 2 or table.shape[1] < 3:
        raise InputError(f"{path}: has shape {table.shape}, not one row of x y z … for each point.")
    if names is None:
        some_rows = table[:: max(1, len(table) // 10_000)]
        names = ["x", "y", "z", *_recognise(some_rows[:, 3:], path.suffix)]
        names += [f"column_{number + 1}" for number in range(len(names), table.shape[1])]
    if len(set(names)) != len(names) or len(names) != table.shape[1]:
        raise InputError(
            f"{path}: has {table.shape[1]} columns, which {', '.join(names)} do not name."
        )
    return dict(zip(names, table.T, strict=True))


def _recognise(rest: np.ndarray, suffix: str) -> list[str]:
    width = rest.shape[1]
    if suffix.lower() == ".pts" and width in (1, 4):  # Leica's layout.
        return ["intensity", *_COLOR][:width]
    if width not in (3, 4, 6, 7) or not len(rest):
        return []
    vectors = [_vector(rest[:, start : start + 3]) for start in range(0, width - 2, 3)]
    if None in vectors or (len(vectors) == 2 and vectors[0] == vectors[1]):
        return []
    names = [name for vector in vectors for name in vector or ()]
    if width == len(names):
        return names
    last = rest[:, -1]
    is_label = not (last % 1).any() and len(np.unique(last)) < _FEW_CLASSES
    others_vary = names[:3] == _NORMAL or len(np.unique(rest[:, 2])) > len(np.unique(last))
    return [*names, "label"] if is_label and others_vary else []


def _vector(values: np.ndarray) -> list[str] | None:
    if np.mean(np.abs(np.linalg.norm(values, axis=1) - 1) < 0.02) > 0.9:
        return _NORMAL
    is_color = values.min() >= 0 and (values.max() <= 1 or not (values % 1).any())
    return _COLOR if is_color else None
