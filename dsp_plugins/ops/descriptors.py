"""Features of points that do not depend on where a scan is, or on which way it faces."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .geometry import Geometry
from .grid import occupied_cells, scene_kernels
from .shape_formulas import ROOT_OF_SPACING, STEEPNESS


def shape_measures(geometry: Geometry, k: int, radius: float, unit: float) -> Tensor:
    """Describes the ``k`` nearest points within ``radius`` of each point, by nine numbers.

    ``unit`` is the usual spacing of the points. ``shape_formulas.py`` defines the measures.
    """
    graph, pos = geometry.neighbours(k, radius), geometry.pos
    measure = scene_kernels(None, pos).shape_measures
    return measure(pos, graph.index, graph.mask, k, radius, unit)


def heights_above_lowest(
    geometry: Geometry, shapes: Tensor, plan_sizes: Sequence[float], unit: float
) -> Tensor:
    """Computes asinh(h / unit) / 2, for each point's height h above the bottom of its plan cell.

    There is a column for each of the ``plan_sizes``. Two rules keep low noise from becoming the
    bottom. Strays are left out: points whose neighbours, according to their :func:`shape_measures`,
    are both unusually far away and not level with them. And since a few strays escape that test,
    the lowest 1/32 of the other points are left out too. In a cell of only strays, h is 0.
    """
    pos, layout = geometry.pos, geometry.layout
    grids = [occupied_cells(pos, layout, (size, size, math.inf)) for size in plan_sizes]
    widest = grids[plan_sizes.index(max(plan_sizes))]
    spacing = shapes[:, ROOT_OF_SPACING].square()
    usual_spacing = widest.to_points(widest.quantile(spacing, 1 / 4))
    is_stray = (spacing > 1.5 * usual_spacing) & (shapes[:, STEEPNESS] > 0.25)
    z = pos[:, 2].contiguous()
    trusted = z.masked_fill(is_stray, math.inf)
    bottoms = torch.stack([grid.to_points(grid.quantile(trusted, 1 / 32)) for grid in grids], 1)
    heights = (z[:, None] - bottoms).nan_to_num_(neginf=0).div_(unit)
    # This is asinh, which torch computes without vector instructions.
    compressed = heights.square().add_(1).sqrt_().add_(heights.abs()).log_().copysign_(heights)
    return compressed.div_(2)
