"""The few measurements by which a scan is compared with those that a network was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from ..coordinates import turn_upright
from ..spacing import nearest_rows
from .ground_index import GroundIndex

SAMPLE_POINTS = 4096  # Enough for every statistic of a scan that is used here.
_FEWEST_POINTS = 256  # Fewer say nothing reliable about a scan.
_NORMALS, _NEIGHBOURS = 400, 8
_STOREY_GAP = 1.0  # Metres of free space between a floor, with its furniture, and its ceiling.
_HASH = 1e4 * np.sqrt([2, 3, 5])
_ISOLATED = 3.0  # Times the usual distance to a neighbour. Such points are left out.
_TALLEST_ROOM = 6.0


@dataclass(frozen=True)
class ScanProfile:
    """A scan in metres with z up. No measurement changes much with 5% of stray points.

    Attributes:
        width: The longer horizontal side.
        height: The usual distance from the lowest to the highest surface above one spot.
        spacing: The side of the patch of surface that one point stands for.
        covered: The share of the ground plan with two or more surfaces, as a room has.
        stacked: The share with three or more, as a building of several storeys has.
        level: The share of the surfaces that are horizontal.
    """

    width: float
    height: float
    spacing: float
    covered: float
    stacked: float
    level: float

    @staticmethod
    def of(xyz: np.ndarray, count: int | None = None) -> "ScanProfile | None":
        """Measures finite points, which may be a sample of ``count``; ``None`` if too few."""
        surfaces = Surfaces.of(xyz, count)
        return surfaces.profile("z") if surfaces else None

    def scaled(self, factor: float) -> "ScanProfile":
        return replace(
            self,
            width=factor * self.width,
            height=factor * self.height,
            spacing=factor * self.spacing,
        )


@dataclass(frozen=True)
class Surfaces:
    """A few thousand points of a scan, none of them isolated, and the normals of the first ones."""

    xyz: np.ndarray
    normals: np.ndarray
    corners: np.ndarray  # Of the box around nearly all of the points.
    spacing: float

    @staticmethod
    def of(xyz: np.ndarray, count: int | None = None) -> "Surfaces | None":
        sample = xyz.take(random_rows(len(xyz), SAMPLE_POINTS), 0)
        share = len(sample) / max(1, count or len(xyz))
        # Sorting by a hash of the position removes duplicates, and also shuffles the points.
        distinct = np.unique((sample - sample[:1]) @ _HASH % 1, return_index=True)[1]
        if len(distinct) < _FEWEST_POINTS:
            return None
        sample = sample.take(distinct, 0)
        sample = (sample - np.sort(sample[:99], 0)[49]).astype(np.float32)
        neighbours = nearest_rows(sample, sample, _NEIGHBOURS + 1)
        reach = np.sqrt(np.square(sample.take(neighbours[:, -1], 0) - sample) @ np.ones(3))
        usual = float(np.median(reach))
        kept = np.flatnonzero(reach <= _ISOLATED * usual)
        patches = sample[neighbours[kept[:_NORMALS]]].astype(np.float64)
        centred = patches - patches.mean(1, keepdims=True)
        normals = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, 0]
        sample = sample.take(kept, 0)
        corners = np.sort(sample.T.copy())[:, [len(kept) // 100, -1 - len(kept) // 100]].T
        spacing = usual * float(np.sqrt(np.pi / _NEIGHBOURS * share))
        return Surfaces(sample, normals, corners, spacing)

    def profile(self, up: str) -> ScanProfile:
        """The measurements of the scan, if this axis of it points up."""
        xyz = turn_upright(self.xyz, up).astype(np.float64)
        low, high = np.sort(turn_upright(self.corners, up), 0)
        xyz, extent = xyz - low, (high - low).clip(min=1e-9)
        xyz[:, :2] = xyz[:, :2].clip(0, extent[:2])
        xyz = xyz[np.argsort(xyz[:, 2])]  # A column's points then come from the bottom up.
        height = _usual_height(xyz, extent)
        layers = _count_layers(xyz, extent, max(_STOREY_GAP, height / 20))
        shares = np.mean(layers >= 2), np.mean(layers >= 3), self._is_level(up).mean()
        return ScanProfile(float(extent[:2].max()), height, self.spacing, *map(float, shares))

    def uprightness(self, up: str) -> float:
        """A score that is high if, with this axis up, surfaces are level and furniture is low."""
        is_level = self._is_level(up)
        low, high = np.sort(turn_upright(self.corners, up), 0)
        places = (turn_upright(self.xyz[: len(is_level)], up) - low) / (high - low).clip(min=1e-9)
        is_inside = (np.abs(places - 0.5) < 0.42).all(1)
        stands_low = is_inside & (places[:, 2] < 0.45)
        furniture = (stands_low.sum() + (stands_low & is_level).sum()) / max(1, is_inside.sum())
        return float(is_level.mean() + furniture / 2)

    def _is_level(self, up: str) -> np.ndarray:
        return np.abs(turn_upright(self.normals, up)[:, 2]) > 0.9


class ScanRange(NamedTuple):
    """The least and the greatest of each measurement among the scans of a data set."""

    least: ScanProfile
    greatest: ScanProfile

    @staticmethod
    def of(profiles: Sequence[ScanProfile | None]) -> "ScanRange | None":
        table = np.array([list(vars(profile).values()) for profile in profiles if profile])
        if not len(table):
            return None
        return ScanRange(ScanProfile(*table.min(0).tolist()), ScanProfile(*table.max(0).tolist()))

    @property
    def is_indoors(self) -> bool:
        """Whether the scans are rooms, whose height is a reliable measure of scale."""
        return self.greatest.height < _TALLEST_ROOM and self.greatest.covered > 0.5

    @property
    def is_landscape(self) -> bool:
        """Whether the scans are landscapes. Long corridors and open rooms alone do not make one."""
        return is_landscape(self) and not self.is_indoors


def is_landscape(profiles: Sequence[ScanProfile]) -> bool:
    """Whether these scans are wide, and neither dense nor under ceilings as a building is."""
    width, covered, spacing = (
        median(getattr(profile, name) for profile in profiles)
        for name in ("width", "covered", "spacing")
    )
    return width > 15 and (covered < 0.45 or spacing > 0.1)


def random_rows(count: int, most: int) -> np.ndarray:
    """At most ``most`` of ``count`` rows, in order, and the same ones at each call."""
    if count <= most:
        return np.arange(count)
    # One row from each of as many equal stretches, which costs nothing for a large count.
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (count / most)).astype(int)


def _columns(plan: np.ndarray, extent: np.ndarray, points_in_each: int) -> GroundIndex:
    share = points_in_each / len(plan)
    return GroundIndex(plan, max(np.sqrt(extent[:2].prod() * share), extent[:2].max() * share))


def _usual_height(sorted_xyz: np.ndarray, extent: np.ndarray) -> float:
    columns = _columns(sorted_xyz, extent, 300)
    low, high = (sorted_xyz[columns.row_in_each_cell(share), 2] for share in (0.06, 0.94))
    return float(np.sort(high - low)[int(0.6 * len(low))])


def _count_layers(sorted_xyz: np.ndarray, extent: np.ndarray, gap: float) -> np.ndarray:
    """The number of surfaces in each narrow column that are at least ``gap`` apart."""
    columns = _columns(sorted_xyz, extent, 40)
    column, z = columns.cell_of_each_point()[columns.order], sorted_xyz[columns.order, 2]
    starts = np.flatnonzero(np.append(True, (np.diff(column) > 0) | (np.diff(z) > gap)))
    sizes = np.diff(starts, append=len(z))
    is_surface = sizes >= np.maximum(2, 0.06 * np.bincount(column)[column[starts]])
    layers = np.bincount(column[starts], is_surface)
    return layers[layers > 0] if layers.any() else layers
