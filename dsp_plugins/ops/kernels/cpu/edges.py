"""Sums and attention on a graph's edges, without a tensor of gathered rows.

Centre ``i`` has the edges from ``ptr[i]`` to ``ptr[i + 1]``, and edge ``e`` comes from the row
``neighbour[e]``. The caller checks the shapes, the types and the indices.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, maximum, multiply_add, splat, store, stream

_WORK = 16  # One value of an edge takes about as long as this many arithmetic operations.


class EdgeSum(torch.autograd.Function):
    """Equals ``source[neighbour] + target[centre] + base``. The last two may be ``None``."""

    @staticmethod
    def forward(
        ctx: Any,
        source: Tensor,
        target: Tensor | None,
        base: Tensor | None,
        neighbour: Tensor,
        centre: Tensor,
    ) -> Tensor:
        out = source.new_empty(len(neighbour), source.size(1))
        terms = (source[:0] if term is None else term for term in (source, target, base))
        arrays = map(as_array, (*terms, neighbour, centre, out))
        run_threaded(_add_ends, len(out), _WORK * out.numel(), *arrays)
        ctx.save_for_backward(neighbour, centre)
        ctx.sizes = len(source), 0 if target is None else len(target)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        ends = zip(ctx.saved_tensors, ctx.sizes, ctx.needs_input_grad, strict=False)
        sums = [_sum_by_row(grad, rows, size) if needed else None for rows, size, needed in ends]
        return *sums, grad if ctx.needs_input_grad[2] else None, None, None


class EdgeAttention(torch.autograd.Function):
    """Sums ``softmax(logits) * (values[neighbour] + offsets)`` over the edges of each centre.

    ``logits`` and ``offsets`` are (E, C), and ``values`` is (P, C).
    """

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, offsets: Tensor, values: Tensor, neighbour: Tensor, ptr: Tensor
    ) -> Tensor:
        weights, out = (
            logits.new_empty(logits.shape),
            values.new_empty(len(ptr) - 1, values.size(1)),
        )
        _for_each_centre(_subtract_maximum, ptr, weights, logits)
        _for_each_centre(_weighted_sum, ptr, weights.exp_(), offsets, values, neighbour, out)
        ctx.save_for_backward(ptr, weights, offsets, values, neighbour)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, weights, _, values, neighbour = saved = ctx.saved_tensors
        grad_logits, grad_offsets = torch.empty_like(weights), torch.empty_like(weights)
        _for_each_centre(_gradients, *saved, grad, grad_logits, grad_offsets)
        grad_values = _sum_by_row(grad_offsets, neighbour, len(values))
        return grad_logits, grad_offsets, grad_values, None, None


def _for_each_centre(function: Any, ptr: Tensor, weights: Tensor, *others: Tensor) -> None:
    arrays = map(as_array, (ptr, weights, *others))
    run_threaded(function, len(ptr) - 1, _WORK * weights.numel(), *arrays)


def _sum_by_row(values: Tensor, rows: Tensor, size: int) -> Tensor:
    """Equals ``zeros(size, C).index_add(0, rows, values)``."""
    out = values.new_zeros(size, values.size(1))
    arrays = map(as_array, (values, rows, out))
    run_threaded(_add_to_rows, size, _WORK * values.numel(), *arrays, shares_per_thread=2)
    return out


@kernel()
def _add_to_rows(
    start: int, stop: int, values: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Adds to rows ``start`` to ``stop`` only, so no two threads write one row."""
    channels = out.shape[1]
    for edge, row in enumerate(rows):
        for c in range(0, channels if start <= row < stop else 0, WIDTH):
            at, rest = row * channels + c, channels - c
            store(out, at, rest, load(out, at, rest) + stream(values, edge * channels + c, rest))


@kernel()
def _add_ends(
    start: int,
    stop: int,
    source: np.ndarray,
    target: np.ndarray,
    base: np.ndarray,
    neighbour: np.ndarray,
    centre: np.ndarray,
    out: np.ndarray,
) -> None:
    """``target`` and ``base`` are left out if they have no rows."""
    channels = out.shape[1]
    for edge in range(start, stop):
        for c in range(0, channels, WIDTH):
            at, rest = edge * channels + c, channels - c
            total = load(source, neighbour[edge] * channels + c, rest)
            if len(target):
                total = total + load(target, centre[edge] * channels + c, rest)
            if len(base):
                total = total + stream(base, at, rest)
            store(out, at, rest, total)


@kernel()
def _subtract_maximum(
    start: int, stop: int, ptr: np.ndarray, shifted: np.ndarray, logits: np.ndarray
) -> None:
    channels = logits.shape[1]
    for centre in range(start, stop):
        for c in range(0, channels, WIDTH):
            edges = range(ptr[centre] * channels + c, ptr[centre + 1] * channels, channels)
            peak, rest = splat(logits, -np.inf), channels - c
            for at in edges:
                peak = maximum(peak, stream(logits, at, rest))
            for at in edges:
                store(shifted, at, rest, load(logits, at, rest) - peak)


@kernel()
def _weighted_sum(
    start: int,
    stop: int,
    ptr: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    neighbour: np.ndarray,
    out: np.ndarray,
) -> None:
    """Also scales ``weights`` in place, so that those of a centre add up to 1."""
    channels = out.shape[1]
    for centre in range(start, stop):
        for c in range(0, channels, WIDTH):
            total, result, rest = splat(out, 0), splat(out, 0), channels - c
            for edge in range(ptr[centre], ptr[centre + 1]):
                total = total + stream(weights, edge * channels + c, rest)
            scale = splat(out, 1) / total
            for edge in range(ptr[centre], ptr[centre + 1]):
                at = edge * channels + c
                weight = load(weights, at, rest) * scale
                store(weights, at, rest, weight)
                value = load(values, neighbour[edge] * channels + c, rest) + stream(
                    offsets, at, rest
                )
                result = multiply_add(weight, value, result)
            store(out, centre * channels + c, rest, result)


@kernel()
def _gradients(
    start: int,
    stop: int,
    ptr: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    neighbour: np.ndarray,
    grad: np.ndarray,
    grad_logits: np.ndarray,
    grad_offsets: np.ndarray,
) -> None:
    channels = grad.shape[1]
    for centre in range(start, stop):
        for c in range(0, channels, WIDTH):
            total, rest = splat(grad, 0), channels - c
            g = load(grad, centre * channels + c, rest)
            for edge in range(ptr[centre], ptr[centre + 1]):
                at = edge * channels + c
                value = load(values, neighbour[edge] * channels + c, rest) + stream(
                    offsets, at, rest
                )
                weighted = stream(weights, at, rest) * g
                store(grad_offsets, at, rest, weighted)
                store(grad_logits, at, rest, weighted * value)
                total = multiply_add(weighted, value, total)
            for edge in range(ptr[centre], ptr[centre + 1]):
                at = edge * channels + c
                own = load(grad_logits, at, rest)
                store(grad_logits, at, rest, own - load(weights, at, rest) * total)
