"""Moving features between points and their cells."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...portable_scenes import Grouping
from ..runtime import as_array, kernel, run_threaded
from ..simd import WIDTH, splat, store, stream


def cell_mean(x: Tensor, cells: Grouping) -> Tensor:
    return _SumByCell.apply(x, cells, True)


def cell_to_points(x: Tensor, cells: Grouping) -> Tensor:
    return _CopyToPoints.apply(x, cells)


def cell_quantile(values: Tensor, cells: Grouping, fraction: float) -> Tensor:
    out = values.new_empty(len(cells.ptr) - 1)
    arrays = map(as_array, (values, cells.order, cells.ptr, out))
    run_threaded(_quantile, len(out), 100 * len(values), float(fraction), *arrays)
    return out


class _SumByCell(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, cells: Grouping, average: bool) -> Tensor:
        ctx.cells, ctx.average = cells, average
        rows, order, ptr = map(as_array, (x, cells.order, cells.ptr))
        out = np.empty((len(ptr) - 1, *x.shape[1:]), rows.dtype)
        channels = math.prod(x.shape[1:])
        arrays = rows.reshape(-1), order, ptr, out.reshape(-1)
        run_threaded(_sum, len(out), 4 * len(x) * max(channels, WIDTH), channels, average, *arrays)
        return torch.from_numpy(out).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        if ctx.average:
            grad = grad / ctx.cells.ptr.diff().view(-1, *[1] * (grad.dim() - 1))
        return _CopyToPoints.apply(grad, ctx.cells), None, None


class _CopyToPoints(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, cells: Grouping) -> Tensor:
        ctx.cells = cells
        return x.index_select(0, cells.inverse)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SumByCell.apply(grad, ctx.cells, False), None


@kernel(error_model="numpy")
def _sum(
    start: int,
    stop: int,
    channels: int,
    average: bool,
    x: np.ndarray,
    order: np.ndarray,
    ptr: np.ndarray,
    out: np.ndarray,
) -> None:
    for cell in range(start, stop):
        first, end = ptr[cell], ptr[cell + 1]
        share = splat(x, 1 / (end - first) if average else 1)
        for c in range(0, channels, WIDTH):
            total = splat(x, 0)
            for place in range(np.uint64(first), np.uint64(end)):
                total = total + stream(x, order[place] * channels + c, channels - c)
            store(out, cell * channels + c, channels - c, total * share)


@kernel()
def _quantile(
    start: int,
    stop: int,
    fraction: float,
    values: np.ndarray,
    order: np.ndarray,
    ptr: np.ndarray,
    out: np.ndarray,
) -> None:
    finite = np.empty(ptr[stop] - ptr[start], values.dtype)
    for cell in range(start, stop):
        count, least = 0, np.inf
        for place in range(np.uint64(ptr[cell]), np.uint64(ptr[cell + 1])):
            value = finite[np.uint64(count)] = values[np.uint64(order[place])]
            count, least = count + (value < np.inf), min(least, value)
        rank = int(fraction * count)
        out[cell] = _select(finite, count, rank) if rank else least


@kernel()
def _select(values: np.ndarray, count: int, rank: int) -> float:
    """Finds the value of that rank among the first ``count``, which it overwrites.

    This is a quickselect without branches in its loops, several times as fast as ``np.partition``.
    """
    seed = np.uint32(count)
    while True:
        seed = np.uint32(seed * 1664525 + 1013904223)
        pivot, below, above = values[(np.int64(seed) * count) >> 32], 0, 0
        for place in range(count):
            below, above = below + (values[place] < pivot), above + (values[place] > pivot)
        if below <= rank < count - above:
            return pivot
        keeps_low, kept = rank < below, 0
        for place in range(count):
            value = values[np.uint64(kept)] = values[place]
            kept += (value < pivot) if keeps_low else (value > pivot)
        rank, count = rank if keeps_low else rank - (count - above), kept
