"""Features of points that do not depend on where a scan is, or on which way it faces."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .geometry import Geometry
from .grid import occupied_cells

NUM_SHAPE_MEASURES = 9


def shape_measures(geometry: Geometry, k: int, radius: float, unit: float) -> Tensor:
    """Describes the ``k`` nearest points within ``radius`` of each point."""
    graph, pos = geometry.neighbours(k, radius), geometry.pos
    mask = graph.mask[:, :, None]
    offsets = ((pos[graph.index] - pos[:, None]) * mask / unit).float()
    count = mask.sum(1)
    mean = offsets.sum(1) / count
    x, y, z = ((offsets - mean[:, None]) * mask).unbind(2)
    pairs = ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z))
    xx, yy, zz, xy, xz, yz = ((a * b).sum(1) / count[:, 0] for a, b in pairs)
    ridge = 1e-3 * (xx + yy + zz) + 1e-4
    trace = xx + yy + zz + 3 * ridge
    xx, yy, zz = (xx + ridge) / trace, (yy + ridge) / trace, (zz + ridge) / trace
    xy, xz, yz = xy / trace, xz / trace, yz / trace
    minor_z = xx * yy - xy * xy
    minors = minor_z + xx * zz - xz * xz + yy * zz - yz * yz
    determinant = zz * minor_z - xx * yz * yz - yy * xz * xz + 2 * xy * xz * yz
    squares = offsets.square().sum(1)
    missing = (k - count[:, 0]) * (radius / unit) ** 2
    squared_distance = squares.sum(1) + missing
    measures = [
        zz,
        2 * xz.hypot(yz),
        3 * minors,
        minor_z / minors,
        3 * (determinant / minors).sqrt(),
        mean[:, 2] / trace.sqrt(),
        mean[:, 0].hypot(mean[:, 1]) / trace.sqrt(),
        ((squares[:, 2] + missing) / (squared_distance + 1e-4)).sqrt(),
        (squared_distance / k).sqrt().sqrt(),
    ]
    return torch.stack(measures, 1)


def heights_above_lowest(
    geometry: Geometry, shapes: Tensor, plan_sizes: Sequence[float], unit: float
) -> Tensor:
    """Each point's compressed height above the lowest points of its plan cell, for each size."""
    pos, layout = geometry.pos, geometry.layout
    grids = [occupied_cells(pos, layout, (size, size, math.inf)) for size in plan_sizes]
    widest = grids[plan_sizes.index(max(plan_sizes))]
    steepness, spacing = shapes[:, -2], shapes[:, -1].square()
    usual_spacing = widest.to_points(widest.quantile(spacing, 1 / 4))
    is_stray = (spacing > 1.5 * usual_spacing) & (steepness > 0.25)
    z = pos[:, 2]
    trusted = z.masked_fill(is_stray, math.inf)
    lowest = torch.stack([grid.to_points(grid.quantile(trusted, 1 / 32)) for grid in grids], 1)
    return ((z[:, None] - lowest).nan_to_num(neginf=0) / unit).float().asinh() / 2
