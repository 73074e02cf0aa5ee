"""What a checkpoint records about the scans that its network was trained on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..features import peak_of
from ..preprocessing import Preprocessing
from .profile import ScanProfile, ScanRange
from .scene import Scene

_ANOTHER_UNIT = 50  # Times the usual spacing. One survey's tiles differ far less.


class ScanStatistics(NamedTuple):
    """One scan's size and spacing, its peak intensity or 0, and the features that it lacks."""

    profile: ScanProfile | None
    intensity_peak: float
    missing_features: tuple[str, ...]

    @staticmethod
    def of(scene: Scene, count: int | None = None) -> "ScanStatistics":
        """Measures a scene, which may be a sample of a scan of ``count`` points."""
        intensity = scene.features.get("intensity")
        return ScanStatistics(
            ScanProfile.of(scene.xyz, count),
            peak_of(intensity.values) if intensity and not intensity.is_missing else 0.0,
            tuple(name for name, feature in scene.features.items() if feature.is_missing),
        )


def with_statistics(
    preprocessing: Preprocessing, scans: Sequence[tuple[str, ScanStatistics]]
) -> Preprocessing:
    """Adds the range of these named scans, and the one intensity scale that they all share."""
    profiles = [(name, scan.profile) for name, scan in scans if scan.profile]
    _check_one_unit(profiles)
    scales = dict(preprocessing.full_scales)
    peaks = [scan.intensity_peak for _, scan in scans if scan.intensity_peak]
    if peaks:
        scales.setdefault("intensity", float(np.quantile(peaks, 0.9)))
    missing = Counter(name for _, scan in scans for name in scan.missing_features)
    return replace(
        preprocessing,
        full_scales=tuple(scales.items()),
        scan_range=ScanRange.of([profile for _, profile in profiles]),
        intensity_peaks=(min(peaks), max(peaks)) if peaks else (),
        optional_features=tuple(name for name in preprocessing.features if name in missing),
        unseen_features=tuple(name for name, count in missing.items() if count == len(scans)),
    )


def _check_one_unit(profiles: Sequence[tuple[str, ScanProfile]]) -> None:
    spacings = sorted(profile.spacing for _, profile in profiles)
    for name, profile in profiles:
        usual = spacings[(len(spacings) - 1) // 2]
        if profile.spacing > _ANOTHER_UNIT * usual:
            raise InputError(
                f"The points of {name} are {profile.spacing:.2g} m apart, and those of the other "
                f"scans about {usual:.2g} m, so it seems to have another unit. Convert it first."
            )
