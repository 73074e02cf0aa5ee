"""From a file's fields to a network's features. No single value decides a scale."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .preprocessing import ROOM_XYZ, Preprocessing, feature_width
from .scenes.profile import SAMPLE_POINTS, random_rows

_DEPTHS = (1, 255, 65535)
_OVERSHOOT = 1.5  # Resampling and colour correction push values a little past their depth.
_OTHER_SCALE = 40  # Intensities this many times outside the training range have another scale.
_FEWEST_VALUES = 32  # Fewer may well be equal by chance.


class Feature(NamedTuple):
    """(N, width) values as the file has them, which is compact, and how to scale them."""

    values: np.ndarray
    full_scale: float
    is_bounded: bool = False  # Whether values far beyond the full scale are clipped as outliers.
    is_missing: bool = False

    def at(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, 0)
        if self.is_missing:
            return np.zeros(values.shape, np.float32)
        scaled = np.divide(values, self.full_scale, dtype=np.float32)
        return scaled.clip(-_OVERSHOOT, _OVERSHOOT, out=scaled) if self.is_bounded else scaled


def select_features(
    fields: Mapping[str, np.ndarray], preprocessing: Preprocessing, num_points: int
) -> dict[str, Feature]:
    """The fields that a network takes, each with its scale for the whole file."""
    names = [name for name in preprocessing.features if name != ROOM_XYZ]
    may_be_absent = preprocessing.optional_features if preprocessing.cell_size else ()
    if missing := [name for name in names if name not in (*fields, *may_be_absent)]:
        raise InputError(
            f"The model needs {' and '.join(missing)}, but the points have only "
            f"{', '.join(['xyz', *fields])}. Add that, name it with --columns, or use "
            "a model that was trained without it."
        )
    features = {}
    for name in names:
        values = feature_values(fields, name, num_points)
        sample = values.take(random_rows(num_points, SAMPLE_POINTS), 0)
        is_blank = preprocessing.is_for_scenes and _is_blank(name, values, sample)
        if name not in fields or name in preprocessing.unseen_features or is_blank:
            features[name] = Feature(values, 1, is_missing=True)
        else:
            scale = _full_scale(name, sample, preprocessing)
            features[name] = Feature(values, scale, is_bounded=name in ("color", "intensity"))
    return features


def feature_values(fields: Mapping[str, np.ndarray], name: str, num_points: int) -> np.ndarray:
    """A field as finite (N, width) values, which are zeros if there is no such field."""
    shape = (num_points, feature_width(name))
    values = np.asarray(fields[name]) if name in fields else np.zeros(shape, np.uint8)
    if len(values) != num_points or values.size != np.prod(shape):
        raise InputError(f"{name} must have shape {shape}, not {values.shape}.")
    # A copy of a column lets the rest of its file be freed, and is quicker to gather from.
    values = np.ascontiguousarray(values).reshape(shape)
    if values.dtype.kind == "f" and not np.isfinite(values).all():  # As where a normal is unknown.
        values = np.nan_to_num(values, posinf=0, neginf=0)
    return values


def with_values(
    features: Mapping[str, Feature], fields: Mapping[str, np.ndarray], num_points: int
) -> dict[str, Feature]:
    """The features of other points of the same file, with the scales that are already settled."""
    return {
        name: feature._replace(values=feature_values(fields, name, num_points))
        for name, feature in features.items()
    }


def feature_table(features: Mapping[str, Feature], num_points: int) -> np.ndarray:
    """A whole-scene network's features: the scaled values, then a 1 for each that is present."""
    values = [feature.at(slice(None)) for feature in features.values()]
    present = np.array([not feature.is_missing for feature in features.values()], np.float32)
    return np.concatenate([*values, np.broadcast_to(present, (num_points, len(present)))], 1)


def check_features(features: Mapping[str, Feature], preprocessing: Preprocessing) -> None:
    """Refuses fields that hold nothing, or that have another scale than in training."""
    for name, feature in features.items():
        if feature.is_missing and name not in preprocessing.optional_features:
            raise InputError(
                f"The scan's {name} is the same at every point, so it is missing, and the model "
                "was never trained without it. Export the scan with it, or train without it. To "
                "label it as it is, add --no-checks (checks=False in Python)."
            )
    intensity, trained = features.get("intensity"), preprocessing.intensity_peaks
    if intensity and trained and not intensity.is_missing:
        peak = peak_of(intensity.values)
        if not trained[0] / _OTHER_SCALE < peak < trained[-1] * _OTHER_SCALE:
            raise InputError(
                f"The scan's intensity reaches {peak:g}, but that of the training scans reached "
                f"{trained[0]:g} to {trained[-1]:g}. Give its own scale, such as --full-scale "
                f"intensity={peak:g} (full_scales= in Python)."
            )


def peak_of(values: np.ndarray) -> float:
    """The 99th percentile of the magnitudes, which a few outliers do not move."""
    sample = values[random_rows(len(values), SAMPLE_POINTS)]
    return float(np.quantile(np.abs(sample.astype(np.float64)), 0.99)) if sample.size else 0.0


def _is_blank(name: str, values: np.ndarray, sample: np.ndarray) -> bool:
    """Whether a format has filled the field in because the scanner gave none."""
    if len(sample) < _FEWEST_VALUES:
        return False
    if name == "color":
        packed = np.sort(sample @ [1.0, 1e5, 1e10])
        return np.mean(packed == packed[len(packed) // 2]) > 0.99
    if name in ("normal", "return_number", "number_of_returns"):  # Open ground has one of each.
        return not sample.any()
    is_unlit = name == "intensity" and not peak_of(sample)
    return is_unlit or bool((sample == sample[0]).all() and (values == sample[0]).all())


def _full_scale(name: str, sample: np.ndarray, preprocessing: Preprocessing) -> float:
    if scale := dict(preprocessing.full_scales).get(name):
        return scale
    if name not in ("color", "intensity") or not sample.size:
        return 1
    if sample.dtype == np.uint8:
        return 255
    low, high = np.quantile(sample.astype(np.float64), [0.01, 0.99])
    if low < -0.05 * high or high > _OVERSHOOT * _DEPTHS[-1]:
        raise InputError(
            f"{name} runs from {low:g} to {high:g}, which is none of 0..1, 0..255 and 0..65535. "
            "Give its full scale with --full-scale (full_scales= in Python)."
        )
    return next(depth for depth in _DEPTHS if high <= _OVERSHOOT * depth)
