"""Subsampling on a grid whose cells have a fixed size in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from types import ModuleType

import torch
from torch import Tensor

from ..errors import InputError
from . import kernels
from .checks import check_xyz, checked_layout
from .execution import is_compiling, runs_eagerly_on_cpu
from .kernels.portable_scenes import Grouping
from .layout import Layout
from .precision import at_least_float32

CellSize = float | Sequence[float]


@dataclass(frozen=True)
class GridCells:
    """The occupied cells of a grid: cloud after cloud, and in order of x, then y, then z.

    Attributes:
        pos: (cells, 3), the mean of each cell's points. It carries no gradient.
        layout: The number of cells in each cloud.
        grouping: The points of each cell, and the cell of each point.
        keeps_points: Whether it is known that cell i holds point i and no other, for every i
            (default: False).
        backend: The back end that the methods use (default: the device's own).

    Example:
        >>> pos = torch.tensor([[2.5, 0, 0], [0.25, 0, 0], [0.75, 0, 0]])
        >>> cells = grid_subsample(pos, 1)
        >>> cells.mean(torch.tensor([[7.0], [1.0], [2.0]])).tolist()
        [[1.5], [7.0]]
        >>> cells.to_points(torch.tensor([10, 20])).tolist()
        [20, 10, 10]
    """

    pos: Tensor
    layout: Layout
    grouping: Grouping
    keeps_points: bool = False
    backend: str | None = None

    @property
    def inverse(self) -> Tensor:
        """The (P,) cell of each point."""
        return self.grouping.inverse

    @property
    def counts(self) -> Tensor:
        """The (cells,) number of points in each cell."""
        return self.grouping.ptr.diff()

    @property
    def batch(self) -> Tensor:
        """The (cells,) cloud of each cell."""
        return self.layout.batch

    def mean(self, x: Tensor) -> Tensor:
        """Averages (P, ...) features over each cell's points, in at least float32."""
        _check_rows(x, len(self.inverse), "points")
        x = at_least_float32(x)
        if self.keeps_points:
            return x
        return scene_kernels(self.backend, x).cell_mean(x, self.grouping)

    def to_points(self, x: Tensor) -> Tensor:
        """Gives each point the row of its cell, as ``x[inverse]`` does."""
        _check_rows(x, len(self.pos), "cells")
        if self.keeps_points:
            return x
        return scene_kernels(self.backend, x).cell_to_points(x, self.grouping)

    def quantile(self, values: Tensor, fraction: float) -> Tensor:
        """Finds the value of rank ⌊fraction · n⌋ among each cell's n ``values``, from the lowest.

        ``values`` is (P,), and ``fraction`` is at least 0 and below 1. Values of +infinity are left
        out, and a cell that has no others gives +infinity.
        """
        _check_rows(values, len(self.inverse), "points")
        if values.dim() != 1 or not 0 <= fraction < 1:
            raise InputError("A quantile needs one value for each point, and 0 <= fraction < 1.")
        find = scene_kernels(self.backend, values).cell_quantile
        return find(at_least_float32(values.detach()), self.grouping, fraction)


def grid_subsample(
    pos: Tensor,
    cell_size: CellSize,
    batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> GridCells:
    """Groups points by their cell ⌊pos / cell_size⌋, and replaces each group with its mean.

    The grid is anchored at the origin, so two pieces of a scan get the same cells. The order of the
    cells does not depend on that of the points, and the time does not depend on their extent.

    Args:
        pos: (P, 3) points.
        cell_size: The edge of a cell, or its three edges along x, y and z. An edge may be infinite:
            ``(1, 1, math.inf)`` gives columns.
        batch: (P,) sorted cloud of each point. No cell joins two clouds (default: one cloud).
        sizes: The size of each cloud, in place of ``batch`` (default: counted from ``batch``).
        backend: ``"numba"`` (a CPU's default), ``"torch"``, ``"triton"`` or ``"torch_cluster"``.

    Example:
        >>> cells = grid_subsample(torch.tensor([[2.5, 0, 0], [0.25, 0, 0], [0.75, 0, 0]]), 1)
        >>> cells.pos.tolist(), cells.inverse.tolist()
        ([[0.5, 0.0, 0.0], [2.5, 0.0, 0.0]], [1, 0, 0])
    """
    layout = checked_layout(pos, batch, sizes)
    check_xyz(pos)
    return occupied_cells(pos, layout, per_axis(cell_size), backend)


def occupied_cells(
    pos: Tensor, layout: Layout, cell_size: Sequence[float], backend: str | None = None
) -> GridCells:
    """:func:`grid_subsample` for arguments that are already checked."""
    if torch.onnx.is_in_onnx_export():
        raise InputError(
            "DualScalePyramid and the metric global branch cannot be exported to ONNX, since the "
            "number of their cells depends on the data. Run the model with dsp predict or "
            "load_predictor."
        )
    group = scene_kernels(backend, pos).group_by_cell
    grouping, mean, sizes = group(at_least_float32(pos.detach()), layout.sizes, cell_size)
    keeps_points = (
        len(mean) == len(pos)
        and runs_eagerly_on_cpu(pos)
        and torch.equal(grouping.inverse, grouping.ptr[:-1])
    )
    return GridCells(mean, Layout(tuple(sizes), pos.device), grouping, keeps_points, backend)


def per_axis(cell_size: CellSize) -> tuple[float, ...]:
    """Checks a cell size, and returns it along x, y and z."""
    sizes = cell_size.tolist() if hasattr(cell_size, "tolist") else cell_size
    sizes = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * 3
    if len(sizes) != 3 or not all(isinstance(size, Real) and float(size) > 0 for size in sizes):
        raise InputError(
            f"cell_size must be a positive number, or three for x, y and z, not {cell_size!r}."
        )
    return tuple(map(float, sizes))


def scene_kernels(backend: str | None, like: Tensor) -> ModuleType:
    """The back end's functions for scenes. ``torch.compile`` can trace only the plain ones."""
    return kernels.select("torch" if is_compiling() else backend, like).scenes


def _check_rows(x: Tensor, count: int, what: str) -> None:
    if x.shape[:1] != (count,):
        raise InputError(
            f"Expected a row for each of the {count} {what}, but got shape {tuple(x.shape)}."
        )
