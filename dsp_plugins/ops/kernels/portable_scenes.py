"""The operators for whole scenes in plain tensor operations, for any device.

Each back end has a module ``scenes`` with these functions. All but ``numba`` use this one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    exact, batch = widest_float(pos), Layout(tuple(sizes), pos.device).batch
    cell = (exact / constant(cell_size, pos.device, exact.dtype)).floor() + 0.0  # -0 becomes 0.
    order = torch.arange(len(pos), device=pos.device)
    for key in (cell[:, 2], cell[:, 1], cell[:, 0], batch):
        order = order[key[order].argsort(stable=True)]
    is_first = torch.ones_like(order, dtype=torch.bool)
    is_first[1:] = (cell[order].diff(dim=0) != 0).any(1) | (batch.diff() != 0)
    inverse = torch.empty_like(order).index_put_((order,), is_first.cumsum(0) - 1)
    cells = Grouping(inverse, order, F.pad(is_first.nonzero()[:, 0], (0, 1), value=len(pos)))
    counts = batch[is_first].bincount(minlength=len(sizes)).tolist()
    return cells, cell_mean(exact, cells).to(pos.dtype), counts


def cell_mean(x: Tensor, cells: Grouping) -> Tensor:
    if not len(x):
        return x
    # Unlike index_add_ on a GPU, this sums in the same order in every run.
    grouped = at_least_float32(x).index_select(0, cells.order)
    return torch.segment_reduce(grouped, "mean", offsets=cells.ptr)


def cell_to_points(x: Tensor, cells: Grouping) -> Tensor:
    return x.index_select(0, cells.inverse)


def cell_quantile(values: Tensor, cells: Grouping, fraction: float) -> Tensor:
    ascending, order = values.sort()
    grouped = ascending[cells.inverse[order].argsort(stable=True)]
    first = cells.ptr[:-1]
    finite = torch.zeros_like(first).index_add_(0, cells.inverse, (values < torch.inf).long())
    return grouped[first + (fraction * finite).long()]


def gather_max(x: Tensor, index: Tensor, mask: Tensor, offset_term: Any = None) -> Tensor:
    """``offset_term`` is (pos, query, weight), which adds (pos_j − query_i) @ weight to row j."""
    rows = _gather(x, index)
    if offset_term is not None:
        pos, query, weight = offset_term
        rows = rows + (_gather(pos, index) - query[:, None]).to(weight.dtype) @ weight
    peak = rows.masked_fill(~mask[:, :, None], -torch.inf).max(1).values
    return peak.where(mask.any(1, keepdim=True), 0)


def shape_measures(
    pos: Tensor, index: Tensor, mask: Tensor, k: int, radius: float, unit: float
) -> Tensor:
    x, y, z = ((_gather(pos, index) - pos[:, None]) * mask[:, :, None] / unit).unbind(2)
    terms = (mask, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)
    moments = tuple(term.sum(1, dtype=pos.dtype) for term in terms)
    return torch.stack(shape_from_moments(moments, k, radius / unit), 1)


def _gather(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index.flatten()).unflatten(0, index.shape)
