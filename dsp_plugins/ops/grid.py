"""Subsampling on a grid whose cells have a fixed size in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import torch
from torch import Tensor

from ..errors import InputError
from .checks import check_xyz, checked_layout
from .layout import Layout

CellSize = float | Sequence[float]


@dataclass(frozen=True)
class GridCells:
    """The occupied cells of a grid: cloud after cloud, and in order of x, then y, then z.

    Attributes:
        pos: (cells, 3), the mean of each cell's points.
        inverse: (P,), the cell of each point. ``values[inverse]`` takes values back to the points.
        counts: (cells,), the number of points in each cell.
        layout: The number of cells in each cloud.
    """

    pos: Tensor
    inverse: Tensor
    counts: Tensor
    layout: Layout

    @property
    def batch(self) -> Tensor:
        """The (cells,) cloud of each cell."""
        return self.layout.batch

    def mean(self, x: Tensor) -> Tensor:
        """The (cells, C) mean of the (P, C) features of each cell's points."""
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        total = x.new_zeros(len(self.pos), x.size(1)).index_add_(0, self.inverse, x)
        return total / self.counts[:, None]

    def to_points(self, x: Tensor) -> Tensor:
        """Gives each point the row of its cell, as ``x[inverse]`` does."""
        return x.index_select(0, self.inverse)

    def quantile(self, values: Tensor, fraction: float) -> Tensor:
        """The value of rank ⌊fraction · n⌋ among a cell's n finite values, or else infinity."""
        ascending, order = values.sort()
        grouped = ascending[self.inverse[order].argsort(stable=True)]
        finite = torch.zeros_like(self.counts).index_add_(0, self.inverse, values.isfinite().long())
        return grouped[self.counts.cumsum(0) - self.counts + (fraction * finite).long()]


def grid_subsample(
    pos: Tensor,
    cell_size: CellSize,
    batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> GridCells:
    """Groups points by their cell ⌊pos / cell_size⌋, and replaces each group with its mean."""
    layout = checked_layout(pos, batch, sizes)
    check_xyz(pos)
    return occupied_cells(pos, layout, per_axis(cell_size), backend)


def occupied_cells(
    pos: Tensor, layout: Layout, cell_size: Sequence[float], backend: str | None = None
) -> GridCells:
    """:func:`grid_subsample` for arguments that are already checked."""
    exact, batch = pos.detach().double(), layout.batch
    keys = torch.cat([batch[:, None], (exact / exact.new_tensor(cell_size)).floor()], 1)
    order = torch.arange(len(pos), device=pos.device)
    for column in reversed(keys.long().unbind(1)):
        order = order[column[order].argsort(stable=True)]
    is_first = torch.ones_like(order, dtype=torch.bool)
    is_first[1:] = (keys[order].diff(dim=0) != 0).any(1)
    inverse = torch.empty_like(order).index_put_((order,), is_first.cumsum(0) - 1)
    counts = inverse.bincount()
    mean = exact.new_zeros(len(counts), 3).index_add_(0, inverse, exact) / counts[:, None]
    sizes = batch[is_first].bincount(minlength=layout.num_clouds).tolist()
    mean = mean.to(torch.promote_types(pos.dtype, torch.float32))
    return GridCells(mean, inverse, counts, Layout(tuple(sizes), pos.device))


def per_axis(cell_size: CellSize) -> tuple[float, ...]:
    """Checks a cell size, and returns it along x, y and z."""
    sizes = cell_size.tolist() if hasattr(cell_size, "tolist") else cell_size
    sizes = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * 3
    if len(sizes) != 3 or not all(isinstance(size, Real) and size > 0 for size in sizes):
        raise InputError(
            f"cell_size must be a positive number, or three for x, y and z, not {cell_size!r}."
        )
    return tuple(map(float, sizes))
