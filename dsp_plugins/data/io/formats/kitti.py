"""Raw rows of float32 as KITTI has them, with the side file of labels that SemanticKITTI uses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....errors import InputError
from ..column_guessing import name_columns
from ..limits import check_claim
from ..point_file import PointFile
from ..side_labels import with_side_labels

_KITTI_COLUMNS = ("x", "y", "z", "intensity")
_CLASS_BITS = 0xFFFF  # The upper half of a label is the number of the instance.
_SAMPLE_ROWS = 24_000


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    width = len(names or _KITTI_COLUMNS)
    count, remainder = divmod(path.stat().st_size, 4 * width)
    check_claim(path, count, 0)
    table = np.fromfile(path, "<f4", count * width).reshape(-1, width)
    if remainder or (names is None and count and not _has_kitti_layout(table)):
        raise InputError(
            f"{path}: is not rows of float32 {' '.join(names or _KITTI_COLUMNS)}. Name its columns "
            "with --columns (columns= in Python)."
        )
    columns = name_columns(path, table, names or _KITTI_COLUMNS)
    for folder in (path.parent, path.absolute().parent.parent / "labels"):
        if (labels := folder / f"{path.stem}.label").is_file():
            classes = (np.fromfile(labels, "<u4") & _CLASS_BITS).astype(np.int32)
            return PointFile.of(path, with_side_labels(columns, labels, classes))
    return PointFile.of(path, columns)


def _has_kitti_layout(table: np.ndarray) -> bool:
    """The file does not say how many columns it has, so KITTI's four must show in the values."""
    table = table[np.isfinite(table).all(1)] if np.isnan(table).any() else table
    if not len(table) or not 0 <= table[:, 3].min() <= table[:, 3].max() <= 1:
        return False
    # Wider rows that are cut into fours hold positions only in every second, third or fourth row.
    xy = table[:_SAMPLE_ROWS, :2]
    return bool(np.abs(table[:, :3]).max() > 1) and not any(
        _differ(values[::period], values[phase::period])
        for values in xy.T
        for period in (2, 3, 4)
        for phase in range(1, period)
    )


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Returns whether two samples clearly have different distributions (Kolmogorov-Smirnov)."""
    if not len(second):
        return False
    values = np.concatenate([first, second])
    shares = [
        np.searchsorted(np.sort(part), values, "right") / len(part) for part in (first, second)
    ]
    # The margin allows for scanners whose lasers fire in turn, and see different ranges.
    return bool(np.abs(shares[0] - shares[1]).max() > 0.25 + 2 / np.sqrt(len(second)))
