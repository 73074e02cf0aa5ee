"""The few measurements by which a scan is compared with those that a network was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..coordinates import turn_upright
from ..spacing import nearest_rows
from .ground_index import GroundIndex

SAMPLE_POINTS = 4096  # Enough for every statistic of a scan that is used here.
_FEWEST_POINTS = 256  # Fewer say nothing reliable about a scan.
_NORMALS, _NEIGHBOURS = 400, 8
_STOREY_GAP = 1.0  # Metres of free space between a floor, with its furniture, and its ceiling.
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
        upright: A score that is high if surfaces are horizontal and furniture stands low.
    """

    width: float
    height: float
    spacing: float
    covered: float
    stacked: float
    level: float
    upright: float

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
    spacing: float

    @staticmethod
    def of(xyz: np.ndarray, count: int | None = None) -> "Surfaces | None":
        sample = xyz[random_rows(len(xyz), SAMPLE_POINTS)]
        share = len(sample) / max(1, count or len(xyz))
        distinct = np.unique(sample @ [1, np.pi, np.e], return_index=True)[1]
        if len(distinct) < _FEWEST_POINTS:
            return None
        sample = sample[np.random.default_rng(0).permutation(np.sort(distinct))]
        sample = (sample - np.median(sample, 0)).astype(np.float32)
        neighbours = nearest_rows(sample, sample, _NEIGHBOURS + 1)
        reach = np.linalg.norm(sample[neighbours[:, -1]] - sample, axis=1)
        usual = float(np.median(reach))
        kept = np.flatnonzero(reach <= _ISOLATED * usual)
        patches = sample[neighbours[kept[:_NORMALS]]].astype(np.float64)
        centred = patches - patches.mean(1, keepdims=True)
        normals = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, 0]
        return Surfaces(sample[kept], normals, usual * float(np.sqrt(np.pi / _NEIGHBOURS * share)))

    def profile(self, up: str) -> ScanProfile:
        """The measurements of the scan, if this axis of it points up."""
        xyz = turn_upright(self.xyz, up).astype(np.float64)
        low, high = _quantiles(np.sort(xyz, 0), 0.01, 0.99)
        xyz, extent = xyz - low, (high - low).clip(min=1e-9)
        is_level = np.abs(turn_upright(self.normals, up)[:, 2]) > 0.9
        upright = is_level.mean() + _furniture(xyz[: len(is_level)] / extent, is_level) / 2
        xyz[:, :2] = xyz[:, :2].clip(0, extent[:2])
        height = _usual_height(xyz, extent)
        layers = _count_layers(xyz, extent, max(_STOREY_GAP, height / 20))
        shares = np.mean(layers >= 2), np.mean(layers >= 3), is_level.mean(), upright
        return ScanProfile(float(extent[:2].max()), height, self.spacing, *map(float, shares))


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


def random_rows(count: int, most: int) -> np.ndarray:
    """At most ``most`` of ``count`` rows, in order, and the same ones at each call."""
    if count <= most:
        return np.arange(count)
    # One row from each of as many equal stretches, which costs nothing for a large count.
    return ((np.arange(most) + np.random.default_rng(0).random(most)) * (count / most)).astype(int)


def _columns(plan: np.ndarray, extent: np.ndarray, points_in_each: int) -> GroundIndex:
    share = points_in_each / len(plan)
    return GroundIndex(plan, max(np.sqrt(extent[:2].prod() * share), extent[:2].max() * share))


def _usual_height(plan: np.ndarray, extent: np.ndarray) -> float:
    columns = _columns(plan, extent, 300)
    rows = (columns.rows(corner, 1) for corner in columns.occupied)
    spans = [np.ptp(_quantiles(np.sort(plan[own, 2]), 0.06, 0.94)) for own in rows]
    return float(_quantiles(np.sort(spans), 0.6)[0])


def _quantiles(sorted_values: np.ndarray, *shares: float) -> np.ndarray:
    return sorted_values[[int(share * len(sorted_values)) for share in shares]]


def _count_layers(plan: np.ndarray, extent: np.ndarray, gap: float) -> np.ndarray:
    """The number of surfaces in each narrow column that are at least ``gap`` apart."""
    column = _columns(plan, extent, 40).cell_of_each_point()
    order = np.lexsort([plan[:, 2], column])
    column, z = column[order], plan[order, 2]
    starts = np.flatnonzero(np.append(True, (np.diff(column) > 0) | (np.diff(z) > gap)))
    sizes = np.diff(starts, append=len(z))
    is_surface = sizes >= np.maximum(2, 0.06 * np.bincount(column)[column[starts]])
    layers = np.bincount(column[starts], is_surface)
    return layers[layers > 0] if layers.any() else layers


def _furniture(places: np.ndarray, is_level: np.ndarray) -> float:
    """The share of a room's contents that is in its lower half. Level surfaces count twice."""
    is_inside = (np.abs(places - 0.5) < 0.42).all(1)
    stands_low = is_inside & (places[:, 2] < 0.45)
    return (stands_low.sum() + (stands_low & is_level).sum()) / max(1, is_inside.sum())
