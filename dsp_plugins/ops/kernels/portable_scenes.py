"""The operators for whole scenes in plain tensor operations, for any device.

Each back end has a module ``scenes`` with these functions. All but ``numba`` use this one.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..execution import constant
from ..layout import Layout
from ..precision import at_least_float32, widest_float
from ..shape_formulas import shape_from_moments


class Grouping(NamedTuple):
    """A division of points into cells, in both directions."""

    inverse: Tensor  # (P,) the cell of each point.
    order: Tensor  # (P,) the points, cell after cell.
    ptr: Tensor  # (cells + 1,) where each cell begins in order.


def group_by_cell(
    pos: Tensor, sizes: Sequence[int], cell_size: Sequence[float]
) -> tuple[Grouping, Tensor, list[int]]:
    """Returns the occupied cells, their mean positions, and their number in each cloud."""
    layout = Layout(tuple(sizes), pos.device)
    exact, batch = widest_float(pos), layout.batch
    cell = (exact / constant(cell_size, pos.device, exact.dtype)).floor() + 0.0  # -0 becomes 0.
    order = torch.arange(len(pos), device=pos.device)
    for key in _sort_keys(cell, batch, len(sizes)):
        order = order[key[order].argsort(stable=True)]
    is_first = torch.ones_like(order, dtype=torch.bool)
    is_first[1:] = (cell[order].diff(dim=0) != 0).any(1) | (batch.diff() != 0)
    cells_so_far = is_first.cumsum(0)
    counts = F.pad(cells_so_far, (1, 0))[layout.ptr].diff().tolist()
    numbers = torch.arange(1, sum(counts) + 2, device=pos.device)
    inverse = torch.empty_like(order).scatter_(0, order, cells_so_far - 1)
    cells = Grouping(inverse, order, torch.searchsorted(cells_so_far, numbers))
    return cells, cell_mean(exact, cells).to(pos.dtype), counts


def _sort_keys(cell: Tensor, batch: Tensor, num_clouds: int) -> list[Tensor]:
    """The keys to sort by, the least significant first. Usually all fit into one integer."""
    if len(cell):
        low, high = cell.aminmax(dim=0)
        spans = (high - low + 1).tolist()
        if max(spans) < 2**24 and num_clouds * math.prod(spans) < 2**62:
            x, y, z = (cell - low).long().unbind(1)
            return [((batch * int(spans[0]) + x) * int(spans[1]) + y) * int(spans[2]) + z]
    return [cell[:, 2], cell[:, 1], cell[:, 0], batch]


def cell_mean(x: Tensor, cells: Grouping) -> Tensor:
    if not len(x):
        return x
    # Unlike index_add_ on a GPU, this sums in the same order in every run.
    grouped = at_least_float32(x).index_select(0, cells.order)
    return torch.segment_reduce(grouped, "mean", offsets=cells.ptr, unsafe=True)


def cell_to_points(x: Tensor, cells: Grouping) -> Tensor:
    return x.index_select(0, cells.inverse)


def cell_quantile(values: Tensor, cells: Grouping, fraction: float) -> Tensor:
    ascending, order = values.sort()
    grouped = ascending[cells.inverse[order].argsort(stable=True)]
    first = cells.ptr[:-1]
    finite = torch.zeros_like(first).index_add_(0, cells.inverse, (values < torch.inf).long())
    return grouped[first + (fraction * finite).long()]


def shape_measures(
    pos: Tensor, index: Tensor, mask: Tensor, k: int, radius: float, unit: float
) -> Tensor:
    x, y, z = ((gather_rows(pos, index) - pos[:, None]) * mask[:, :, None] / unit).unbind(2)
    terms = (mask, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)
    moments = tuple(term.sum(1, dtype=pos.dtype) for term in terms)
    return torch.stack(shape_from_moments(moments, k, radius / unit), 1)


def gather_rows(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index.flatten()).unflatten(0, index.shape)
