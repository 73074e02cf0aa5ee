"""The compiled forms of the functions in ``portable_scenes.py``, and the pyramid's kernels."""

from .cells import cell_mean, cell_quantile, cell_to_points
from .grid import group_by_cell
from .shapes import shape_measures

__all__ = [
    "cell_mean",
    "cell_quantile",
    "cell_to_points",
    "group_by_cell",
    "shape_measures",
]
