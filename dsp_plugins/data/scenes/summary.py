"""What a scan holds, and the block size that would suit it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..io import PointFile
from .ground_index import GroundIndex

BLOCK_POINTS = 4096
_LABEL_FIELDS = ("label", "class", "classification", "semantic", "segment")
_MAX_CODES = 256
_CELL_POINTS = 200


@dataclass(frozen=True)
class Survey:
    """One scan in figures.

    Attributes:
        density: The points on a square unit of the ground, around a typical point.
        codes: For each field that looks like a label, the points that have each value.
    """

    points: int
    not_finite: int
    faces: int
    extent: np.ndarray
    density: float
    fields: dict[str, str]
    codes: dict[str, Counter]

    @staticmethod
    def of(file: PointFile, label_field: str | None = None) -> "Survey":
        xyz = file.xyz[np.isfinite(file.xyz).all(1)]
        xyz -= xyz.min(0)
        codes = {}
        for name in {*([label_field] if label_field else _LABEL_FIELDS)} & set(file.fields):
            values, counts = np.unique(file.fields[name], return_counts=True)
            if len(values) <= _MAX_CODES:
                codes[name] = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        fields = {name: _describe(values) for name, values in file.fields.items()}
        faces = 0 if file.faces is None else len(file.faces)
        extent = xyz.max(0)
        return Survey(
            len(file.xyz),
            len(file.xyz) - len(xyz),
            faces,
            extent,
            _density(xyz, extent),
            fields,
            codes,
        )

    @property
    def block_size(self) -> float:
        """Enough for a full input; and in dense scans at least 1, so that objects have context."""
        whole = float(self.extent[:2].max()) or 1.0
        return min(max((BLOCK_POINTS / self.density) ** 0.5, 1.0), whole)


def _density(xyz: np.ndarray, extent: np.ndarray) -> float:
    """Cells shrink until they hold few points, so that empty ground and strays do not count."""
    side = widest = float(extent[:2].max()) or 1.0
    while True:
        index = GroundIndex(xyz, side)
        counts = np.sort(index.count(index.occupied, 1))
        typical = counts[np.searchsorted(counts.cumsum(), len(xyz) / 2)]
        finer = side * (_CELL_POINTS / typical) ** 0.5
        if finer > side / 2 or finer < widest / 1e9:
            return typical / side**2
        side = finer


def _describe(values: np.ndarray) -> str:
    if values.dtype.kind not in "iuf" or not np.isfinite(values).any():
        return "no numbers"
    return f"{np.nanmin(values):g} to {np.nanmax(values):g}"
