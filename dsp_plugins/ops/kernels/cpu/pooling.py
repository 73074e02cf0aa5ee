"""Maxima over segments of rows. Only the winning row of each channel gets a gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....errors import InputError
from ...fused.linear import linear
from ...precision import at_least_float32, without_autocast
from ..registration import operator
from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, multiply_add, select, splat, store, stream

_ROWS_AT_ONCE = 8  # A running maximum stays in registers for this many rows.
_PRODUCT_BLOCK = 1 << 21  # This many values of a product are held at once, to stay in the cache.
# A weight's gradient is summed in this many parts, so the thread count cannot change its rounding.
_WEIGHT_PARTS = 8


def segment_max(x: Tensor, ptr: Tensor, common_size: int | None) -> Tensor:
    return _SegmentMax.apply(at_least_float32(x), ptr).to(x.dtype)


def linear_segment_max(x: Tensor, weight: Tensor, ptr: Tensor, common_size: int | None) -> Tensor:
    values = at_least_float32(x)
    with without_autocast(x.device):
        return _LinearSegmentMax.apply(values, weight.to(values.dtype), ptr)


class _SegmentMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, ptr: Tensor) -> Tensor:
        peak, winner = max_forward(x, None, ptr)
        ctx.save_for_backward(winner, ptr)
        ctx.num_rows = x.size(0)
        return peak

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        winner, ptr = ctx.saved_tensors
        # Empty segments send their gradient to an extra row, which is dropped.
        row = (winner + ptr[:-1, None]).where(ptr.diff()[:, None] > 0, ctx.num_rows)
        return grad.new_zeros(ctx.num_rows + 1, grad.size(1)).scatter_(0, row, grad)[:-1], None


class _LinearSegmentMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, ptr: Tensor) -> Tensor:
        peak, winner = max_forward(x, weight, ptr)
        ctx.save_for_backward(x, weight, ptr, winner)
        return peak

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        grad_x, grad_weight_parts = linear_max_backward(grad, *ctx.saved_tensors)
        return grad_x, grad_weight_parts.sum(0), None


def _outputs(x: Tensor, weight: Tensor | None, ptr: Tensor) -> tuple[Tensor, Tensor]:
    shape = (ptr.size(0) - 1, x.size(1) if weight is None else weight.size(0))
    return x.new_zeros(shape), x.new_zeros(shape, dtype=torch.int32)


def _gradients(
    grad: Tensor, x: Tensor, weight: Tensor, ptr: Tensor, winner: Tensor
) -> tuple[Tensor, Tensor]:
    return x.new_zeros(x.shape), weight.new_zeros(_WEIGHT_PARTS, *weight.shape)


@operator("(Tensor x, Tensor? weight, Tensor ptr) -> (Tensor, Tensor)", _outputs)
def max_forward(x: Tensor, weight: Tensor | None, ptr: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the maxima of ``x @ weight.T``, or of ``x``, and their rows within each segment."""
    bounds = as_array(ptr)
    if bounds[0] != 0 or bounds[-1] != len(x) or (np.diff(bounds) < 0).any():
        raise InputError(f"ptr must rise from 0 to the number of rows, {len(x)}.")
    peak, winner = _outputs(x, weight, ptr)
    peaks, winners = peak.numpy(), winner.numpy()
    step = max(1, len(x) if weight is None else _PRODUCT_BLOCK // len(weight))
    for first in range(0, len(x), step):
        rows = x[first : first + step].detach()
        block = as_array(rows if weight is None else linear(rows, weight.detach()))
        after, end = np.searchsorted(bounds, [first + 1, first + len(rows)])
        outputs = bounds[after - 1 :], peaks[after - 1 :], winners[after - 1 :]
        run_threaded(_update_maxima, int(end - after) + 1, 4 * block.size, block, first, *outputs)
    return peak, winner


@operator(
    "(Tensor grad, Tensor x, Tensor weight, Tensor ptr, Tensor winner) -> (Tensor, Tensor)",
    _gradients,
)
def linear_max_backward(
    grad: Tensor, x: Tensor, weight: Tensor, ptr: Tensor, winner: Tensor
) -> tuple[Tensor, Tensor]:
    grads = _gradients(grad, x, weight, ptr, winner)
    arrays = map(as_array, (grad, x, weight, ptr, winner, *grads))
    run_threaded(_winner_gradients, _WEIGHT_PARTS, 2 * grad.numel() * x.size(1), *arrays)
    return grads


@kernel()
def _update_maxima(
    start: int,
    stop: int,
    block: np.ndarray,
    first: int,
    ptr: np.ndarray,
    peak: np.ndarray,
    winner: np.ndarray,
) -> None:
    """Updates segments ``start`` to ``stop`` with ``block``, the rows from ``first`` on."""
    channels = block.shape[1]
    for s in range(start, stop):
        end = min(ptr[s + 1], first + len(block))
        for begin in range(max(ptr[s], first), end, _ROWS_AT_ONCE):
            for c in range(0, channels, WIDTH):
                at, rest = s * channels + c, channels - c
                best = splat(peak, -np.inf) if begin == ptr[s] else load(peak, at, rest)
                place = load(winner, at, rest)
                for row in range(begin, min(begin + _ROWS_AT_ONCE, end)):
                    value = stream(block, (row - first) * channels + c, rest)
                    holds = (value <= best) | ~(best == best)  # A NaN stays the maximum.
                    best = select(holds, best, value)
                    place = select(holds, place, splat(winner, row - ptr[s]))
                store(peak, at, rest, best)
                store(winner, at, rest, place)


@kernel()
def _winner_gradients(
    start: int,
    stop: int,
    grad: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    ptr: np.ndarray,
    winner: np.ndarray,
    grad_x: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    segments, parts, width = len(grad), len(grad_weight), x.shape[1]
    for part in range(start, stop):
        for s in range(segments * part // parts, segments * (part + 1) // parts):
            for c in range(len(weight) if ptr[s + 1] > ptr[s] else 0):
                row, g = (ptr[s] + winner[s, c]) * width, splat(x, grad[s, c])
                for i in range(0, width if grad[s, c] else 0, WIDTH):  # About half are 0, by ReLU.
                    _add_scaled(grad_x, row + i, g, weight, c * width + i, width - i)
                    _add_scaled(
                        grad_weight, (part * len(weight) + c) * width + i, g, x, row + i, width - i
                    )


@kernel(inline="always")
def _add_scaled(
    out: np.ndarray, at: int, scale: Any, x: np.ndarray, source: int, count: int
) -> None:
    store(out, at, count, multiply_add(scale, load(x, source, count), load(out, at, count)))
