"""From a file's fields to a network's features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .preprocessing import ROOM_XYZ, Preprocessing, feature_width

_SCALED = ("color", "intensity")
_FULL_SCALES = (1, 255, 65535)


class Feature(NamedTuple):
    """(N, width) values as the file has them, which is compact, and what to divide them by."""

    values: np.ndarray
    full_scale: float

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, 0)
        return np.divide(values, self.full_scale, dtype=np.float32)


def select_features(
    fields: Mapping[str, np.ndarray], preprocessing: Preprocessing, num_points: int
) -> dict[str, Feature]:
    """The fields that a network takes. Their depth is settled here, once for the whole file."""
    names = [name for name in preprocessing.features if name != ROOM_XYZ]
    full_scales = dict(preprocessing.full_scales)
    if missing := [name for name in names if name not in fields]:
        raise InputError(
            f"The model needs {' and '.join(missing)}, but the points have only "
            f"{', '.join(['xyz', *fields])}. Add that, name it with --columns, or use "
            "a model that was trained without it."
        )
    features = {}
    for name in names:
        values = np.asarray(fields[name])
        if len(values) != num_points or values.size != num_points * feature_width(name):
            expected = (num_points, feature_width(name))
            raise InputError(f"{name} must have shape {expected}, not {values.shape}.")
        # A copy of a column lets the rest of its file go, and is quicker to gather from.
        values = np.ascontiguousarray(values).reshape(num_points, feature_width(name))
        if not np.isfinite(values).all():  # As where a tool could not estimate a normal.
            values = np.nan_to_num(values, posinf=0, neginf=0)
        features[name] = Feature(values, full_scales.get(name) or _full_scale(name, values))
    return features


def _full_scale(name: str, values: np.ndarray) -> float:
    if name not in _SCALED or not values.size:
        return 1
    if values.dtype == np.uint8:
        return 255
    low, high = values.min(), values.max()
    if low < 0 or high > _FULL_SCALES[-1]:
        raise InputError(
            f"{name} runs from {low:g} to {high:g}, which is none of 0..1, 0..255 and 0..65535. "
            "Give its full scale with --full-scale (full_scales= in Python)."
        )
    return next(scale for scale in _FULL_SCALES if high <= scale)
