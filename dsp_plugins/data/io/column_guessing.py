"""Names for the columns of a table that has no header."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError
from .columns import COLOR, NORMAL, extended

_SAMPLE_ROWS = 10_000
_FEW_CLASSES = 64  # A label has fewer distinct values than this, and a colour channel has more.
_LARGEST_CODE = 31  # Return numbers and class codes stay at or below it, unlike a colour channel.
_FEWEST_IDS = 8  # Fewer rows could count upwards by chance.


def name_columns(
    path: Path, table: np.ndarray, names: Sequence[str] | None
) -> dict[str, np.ndarray]:
    """Splits a table into named columns.

    Args:
        path: The file that holds the table.
        table: One row for each point.
        names: The name of each column. With ``None``, the first three are x, y and z, and the
            usual layouts are recognised where the values leave no doubt. Any other column is
            called by its number, as in ``column_4``.
    """
    if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "fiu":
        raise InputError(
            f"{path}: holds {table.dtype} of shape {table.shape}, not a row of numbers that "
            "starts with x, y and z for each point."
        )
    if names is None:
        return _guess_columns(path, table)
    if len(set(names)) != len(names) or len(names) != table.shape[1]:
        raise InputError(
            f"{path}: has {table.shape[1]} columns, which {', '.join(names)} do not name. "
            "Give each column a name of its own."
        )
    return dict(zip(names, table.T, strict=True))


def _guess_columns(path: Path, table: np.ndarray) -> dict[str, np.ndarray]:
    sample = table[:: max(1, len(table) // _SAMPLE_ROWS)].astype(np.float64)
    sample = sample[np.isfinite(sample).all(1)]
    if _starts_with_ids(sample):
        raise InputError(
            f"{path}: its first column looks like point numbers, and no header says which columns "
            "are x, y and z. Name them with --columns (columns= in Python), as in id,x,y,z."
        )
    width, names = table.shape[1], _recognise(sample[:, 3:], path.suffix.lower() == ".pts")
    if not names and width >= 5 and _is_prediction(*sample[:, -2:].T):
        prediction = {"label": table[:, -2], "confidence": table[:, -1]}
        return extended(_guess_columns(path, table[:, :-2]), prediction)
    names = names or [f"column_{number}" for number in range(4, width + 1)]
    return dict(zip(["x", "y", "z", *names], table.T, strict=True))


def _recognise(values: np.ndarray, is_pts: bool) -> list[str]:
    """Returns the names of all columns after x, y and z, or none if the layout is in doubt."""
    width = values.shape[1]
    if is_pts and width in (1, 4):  # This is the layout that Leica defined.
        return ["intensity", *COLOR][:width]
    if width not in (3, 4, 6, 7) or not len(values):
        return []
    if width in (3, 6):
        return _vectors(values)
    first, last = values[:, 0], values[:, -1]
    names = _vectors(values[:, :-1])
    # In "intensity red green blue" with few colours, blue would pass for a label.
    others_vary = NORMAL[0] in names[:1] or len(np.unique(values[:, 2])) > len(np.unique(last))
    if names and _is_label(last) and others_vary:
        return [*names, "label"]
    names = _vectors(values[:, 1:])
    is_intensity = is_pts or first.min() < -1 or first.max() > 255 or not _is_whole(first)
    if COLOR[0] in names[:1] and 1 < values[:, 1:4].max() <= 255 and is_intensity:
        return ["intensity", *names]
    return []


def _vectors(values: np.ndarray) -> list[str]:
    """Names three or six columns, if they are a colour, a normal, or one of each."""
    names: list[str] = []
    for vector in np.split(values, values.shape[1] // 3, 1):
        names += NORMAL if _is_normal(vector) else COLOR if _is_color(vector) else ()
    return names if len(set(names)) == values.shape[1] else []


def _is_normal(values: np.ndarray) -> bool:
    return bool(np.mean(np.abs(np.hypot.reduce(values, axis=1) - 1) < 0.02) > 0.9)


def _is_color(values: np.ndarray) -> bool:
    """The channels of a colour resemble each other, unlike an intensity and return numbers."""
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    whole = [_is_whole(channel) for channel in values.T]
    if low.min() < 0 or any(whole) != all(whole):
        return False
    if high.max() <= 1:
        return True
    return all(whole) and high.min() > max(_LARGEST_CODE, high.max() / 8)


def _is_label(values: np.ndarray) -> bool:
    return _is_whole(values) and len(np.unique(values)) < _FEW_CLASSES


def _is_prediction(label: np.ndarray, confidence: np.ndarray) -> bool:
    """Recognises the two columns that labelling appends to a table without a header."""
    is_share = not _is_whole(confidence) and 0 <= confidence.min() <= confidence.max() <= 1
    return is_share and _is_whole(label) and label.min() >= -1 and _is_label(label)


def _starts_with_ids(table: np.ndarray) -> bool:
    if len(table) < _FEWEST_IDS or table.shape[1] < 4:
        return False
    counts_up = _is_whole(table[:, 0]) and (np.diff(table[:, 0]) > 0).all()
    return bool(counts_up) and not _is_whole(table[:, 1]) and not _is_whole(table[:, 2])


def _is_whole(values: np.ndarray) -> bool:
    return not (values % 1).any()
