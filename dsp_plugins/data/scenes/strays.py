"""Noise below or above a scene. One such point would stretch the grid of a whole block."""

import numpy as np

from ..spacing import distance_to_neighbour
from .ground_index import GroundIndex

_NEIGHBOURS = 8
_ISOLATED = 3.0  # Times the usual distance to that neighbour, in the blocks around the point.
_SPARSEST = 4.0  # Times the whole scan's usual distance. Sparser places hold only noise.
_CLEARANCE = 0.1  # Of a block's side. Points this close to a surface belong to it.
_ROUGHNESS = 4.5  # Median deviations, which is three standard deviations.
_REGION = 4  # Blocks along the side of a region whose floor is taken to be level.
_MOST_REFLECTED = 0.15  # Of a region's points. More than that are a lower storey.


def find_strays(xyz: np.ndarray, block_size: float, headroom: float = np.inf) -> np.ndarray:
    """Marks the points that no real surface explains.

    Args:
        xyz: (N, 3) positions that are not negative.
        block_size: The side of a block, which sets the scale of the search.
        headroom: Isolated points more than this above the ground are strays too. Lower ones may
            be wires or twigs.
    """
    if len(xyz) <= 4 * _NEIGHBOURS:
        return np.zeros(len(xyz), bool)
    reach = distance_to_neighbour(xyz, _NEIGHBOURS).clip(min=block_size / 64)
    return _isolated(xyz, reach, block_size, headroom) | _under_a_floor(xyz, reach, block_size)


def _isolated(xyz: np.ndarray, reach: np.ndarray, block_size: float, headroom: float) -> np.ndarray:
    """Points that are far from their neighbours, and below or high above all of the others."""
    index, z = GroundIndex(xyz, block_size), xyz[:, 2]
    cell = index.cell_of_each_point()
    usual = np.exp(np.bincount(cell, np.log(reach)) / np.bincount(cell))
    usual = index.least_nearby(usual).clip(max=_SPARSEST * np.median(reach))
    isolated = reach > _ISOLATED * usual[cell]
    lowest = index.least_nearby(index.reduce(np.minimum, np.where(isolated, np.inf, z)))
    highest = -index.least_nearby(index.reduce(np.minimum, np.where(isolated, np.inf, -z)))
    floor = np.where(np.isfinite(lowest), lowest, lowest.min()) - _CLEARANCE * block_size
    ceiling = np.maximum(highest + _CLEARANCE * block_size, floor + headroom)
    return (z < floor[cell]) | (z > ceiling[cell])


def _under_a_floor(xyz: np.ndarray, reach: np.ndarray, block_size: float) -> np.ndarray:
    """Reflections in a shiny floor. They may be dense, but no scanner sees through a floor."""
    extent = float(xyz[:, :2].max()) or block_size
    regions = GroundIndex(xyz, extent / np.ceil(extent / (_REGION * block_size)))
    clearance, reflected = _CLEARANCE * block_size, np.zeros(len(xyz), bool)
    for corner in regions.occupied[regions.count(regions.occupied, 1) > 4 * _NEIGHBOURS]:
        rows = regions.rows(corner, 1)
        z = xyz[rows, 2]
        level = _densest_low_level(np.sort(z), clearance / 2)
        below, on_floor = z < level - clearance, np.abs(z - level) < clearance / 2
        just_above = np.abs(z - level - clearance) < clearance / 2
        is_floor = on_floor.sum() > max(below.sum(), 2 * just_above.sum() + 4 * _NEIGHBOURS)
        if is_floor and below.any() and level - np.median(z[below]) > 2 * clearance:
            side = max(block_size / 4, 2 * float(np.median(reach[rows[on_floor]])))
            columns = GroundIndex(xyz[rows], side)
            column = columns.cell_of_each_point()[below]
            # The ground beside a roof, or a ditch, is also lower, but nothing lies over it.
            under_scene = columns.reduce(np.logical_or, ~below)[column].mean()
            under_floor = columns.reduce(np.logical_or, on_floor)[column].mean()
            if under_scene > 0.75 and under_floor > 0.2:
                reaches_floor = (~below & ~on_floor & (z < level)).any()
                reflected[rows] = below | (reaches_floor and _just_under(z, on_floor, columns))
    return reflected


def _just_under(z: np.ndarray, on_floor: np.ndarray, columns: GroundIndex) -> np.ndarray:
    """Points that are lower than the floor is rough: the reflections of whatever stands on it."""
    from scipy.ndimage import median  # Slow to import.

    column = columns.cell_of_each_point()
    has_floor = np.unique(column[on_floor])
    levels = np.full(len(columns.occupied), np.median(z[on_floor]))
    levels[has_floor] = median(z[on_floor], column[on_floor], has_floor)
    depth = levels[column] - z
    return depth > _ROUGHNESS * np.median(np.abs(depth[on_floor]))


def _densest_low_level(sorted_z: np.ndarray, thickness: float) -> float:
    """The height of the fullest thin slab among those that have few points below them."""
    starts = np.arange(int(_MOST_REFLECTED * len(sorted_z)))
    stops = np.searchsorted(sorted_z, sorted_z[starts] + thickness, "right")
    best = int(np.argmax(stops - starts))
    return float(sorted_z[(best + stops[best]) // 2])
