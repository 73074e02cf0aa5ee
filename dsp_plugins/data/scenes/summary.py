"""What a scan holds, and the settings that would suit it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from ..coordinates import to_metres_with_z_up
from ..io import PointStream
from .ground_index import GroundIndex
from .profile import ScanProfile, is_landscape
from .stream_sample import sample_of_stream

BLOCK_POINTS = 4096
_LABEL_FIELDS = ("label", "class", "classification", "semantic", "segment")
_MAX_CODES = 256
_CELL_POINTS = 200
_CHUNK_POINTS = 2_000_000
# For each template: the least cell size in metres, and the cell size in point spacings.
_CELL_SIZES = {"my-rooms": (0.06, 1.0), "my-aerial": (0.1, 2.7)}


@dataclass(frozen=True)
class ScanSummary:
    """One scan in figures.

    Attributes:
        density: The points on a square metre of the ground, around a typical point.
        ranges: The least and greatest value of each field that holds numbers.
        codes: For each field that looks like a label, the number of points with each value.
    """

    not_finite: int
    extent: np.ndarray
    density: float
    profile: ScanProfile | None
    ranges: dict[str, tuple[float, float]]
    codes: dict[str, Counter]

    @staticmethod
    def of(stream: PointStream, label_field: str | None, unit: str, up: str) -> "ScanSummary":
        """Reads a file that has points, a chunk at a time."""
        unit = "m" if stream.states_unit else unit
        names = {*([label_field] if label_field else _LABEL_FIELDS)} & set(stream.template.fields)
        codes: dict[str, Counter] = {name: Counter() for name in names}
        ranges: dict[str, tuple[float, float]] = {}
        not_finite = 0
        for xyz, fields in stream.chunks(_CHUNK_POINTS):
            xyz, _ = to_metres_with_z_up(xyz, {}, unit, up)
            finite = np.isfinite(xyz.sum(1))
            not_finite += int((~finite).sum())
            for name, values in (dict(zip("xyz", xyz[finite].T, strict=True)) | fields).items():
                if values.dtype.kind in "biuf" and (known := values[np.isfinite(values)]).size:
                    low, high = ranges.get(name, (np.inf, -np.inf))
                    ranges[name] = min(low, float(known.min())), max(high, float(known.max()))
                    if name in codes and len(codes[name]) <= _MAX_CODES:
                        found, counts = np.unique(known, return_counts=True)
                        codes[name].update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
        extent = np.array([np.ptp(ranges.pop(axis, 0)) for axis in "xyz"])
        codes = {name: counts for name, counts in codes.items() if len(counts) <= _MAX_CODES}
        sample = sample_of_stream(stream, ())
        xyz, _ = to_metres_with_z_up(sample.xyz, {}, unit, up)
        density = _density(xyz - xyz.min(0)) * sample.total / len(xyz) if len(xyz) else 0
        return ScanSummary(
            not_finite, extent, density, ScanProfile.of(xyz, sample.total), ranges, codes
        )

    @property
    def block_size(self) -> float:
        """Enough for a full input; and in dense scans at least 1, so that objects have context."""
        whole = float(self.extent[:2].max()) or 1.0
        return min(max((BLOCK_POINTS / (self.density or 1)) ** 0.5, 1.0), whole)


def suggest_grid(profiles: Sequence[ScanProfile]) -> tuple[str, float]:
    """The whole-scene template for these scans, and its cell size in metres."""
    template = "my-aerial" if is_landscape(profiles) else "my-rooms"
    spacing = median(profile.spacing for profile in profiles)
    least, spacings = _CELL_SIZES[template]
    return template, float(f"{max(least, spacings * spacing):.1g}")


def _density(xyz: np.ndarray) -> float:
    """Cells shrink until they hold few points, so that empty ground and strays do not count."""
    side = widest = float(xyz[:, :2].max()) or 1.0
    while True:
        index = GroundIndex(xyz, side)
        counts = np.sort(index.count(index.occupied, 1))
        typical = counts[np.searchsorted(counts.cumsum(), len(xyz) / 2)]
        finer = side * (_CELL_POINTS / typical) ** 0.5
        if finer > side / 2 or finer < widest / 1e9:
            return typical / side**2
        side = finer
