"""The ground under roofs that are too wide for one block to show any."""

import numpy as np

from ..spacing import nearest_rows
from .ground_index import GroundIndex

_STEEPEST_SLOPE = 0.8  # A larger step between adjacent cells is a wall.


def height_of_roofs(xyz: np.ndarray, cell_size: float) -> np.ndarray:
    """For each point, how far the lowest surface of its cell is above the ground.

    Cells are joined into patches wherever the step between their lowest points is a slope. A
    patch is a roof if walls lead down from most of its outline. All other patches are ground,
    whose height is 0 here, however it slopes.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    index = GroundIndex(xyz, cell_size)
    lowest = index.reduce(np.minimum, xyz[:, 2])
    cells = np.tile(np.arange(len(lowest)), 4)
    beside = np.concatenate([index.adjacent(*step) for step in ((1, 0), (-1, 0), (0, 1), (0, -1))])
    rise = np.where(beside >= 0, lowest[beside] - lowest[cells], np.nan)
    wall = _STEEPEST_SLOPE * cell_size
    joined = np.abs(rise) <= wall
    graph = coo_array((joined[joined], (cells[joined], beside[joined])), (len(lowest),) * 2)
    _, patch = csgraph.connected_components(graph, directed=False)

    down, up, outline = (
        np.bincount(patch[cells], side) for side in (rise < -wall, rise > wall, ~joined)
    )
    is_roof = ((down >= 0.45 * outline) & (down > 2 * up))[patch]
    heights = np.zeros(len(lowest), np.float32)
    if is_roof.any():
        centres = index.occupied.astype(np.float64)
        ground = lowest[~is_roof][nearest_rows(centres[~is_roof], centres[is_roof], 1)[:, 0]]
        heights[is_roof] = (lowest[is_roof] - ground).clip(min=0)
    return heights[index.cell_of_each_point()]
