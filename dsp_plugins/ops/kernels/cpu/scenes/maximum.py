"""The maximum over each query's neighbours, optionally with a linear term of their offsets."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....precision import at_least_float32
from ...registration import operator
from ..runtime import as_array, check_rows, kernel, run_threaded
from ..simd import WIDTH, load, maximum, multiply_add, prefetch, select, splat, store, stream

# In a grid's order, a row is first read as a neighbour up to about this many rows before its turn.
_ROWS_AHEAD = 2048


def gather_max(x: Tensor, index: Tensor, mask: Tensor, offset_term: Any = None) -> Tensor:
    values = at_least_float32(x)
    if offset_term is None:
        return _GatherMax.apply(values, index.long(), mask, None, None, None)
    pos, query, weight = offset_term
    query = query.detach()  # torch.compile refuses to pass one tensor twice.
    return _GatherMax.apply(values, index.long(), mask, pos, query, weight.to(values.dtype))


def scaled_max_difference(
    x: Tensor,
    index: Tensor,
    mask: Tensor,
    pos: Tensor,
    weight: Tensor,
    scale: Tensor,
    shift: Tensor,
) -> Tensor:
    """Equals ``(gather_max(x, index, mask, (pos, pos, weight)) - x) * scale + shift``."""
    out = x.new_empty(x.shape)
    arrays = _arrays(x, index, mask, pos, weight, scale, shift, out)
    run_threaded(_scaled_max_difference, len(x), 2 * index.numel() * x.size(1), *arrays)
    return out


class _GatherMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        peak, winner = gather_max_forward(*inputs)
        ctx.save_for_backward(winner, *inputs[:5])
        return peak

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_x, grad_weight = gather_max_backward(grad, *ctx.saved_tensors)
        return grad_x, None, None, None, None, grad_weight if ctx.needs_input_grad[5] else None


def _outputs(x: Tensor, index: Tensor, *_: Tensor | None) -> tuple[Tensor, Tensor]:
    shape = (index.size(0), x.size(1))
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int32)


def _gradients(grad: Tensor, winner: Tensor, x: Tensor, *_: Tensor | None) -> tuple[Tensor, Tensor]:
    return x.new_zeros(x.shape), x.new_zeros(3, x.size(1))


_GRAPH = "Tensor x, Tensor index, Tensor mask, Tensor? pos, Tensor? query"


@operator(f"({_GRAPH}, Tensor? weight) -> (Tensor, Tensor)", _outputs)
def gather_max_forward(x: Tensor, index: Tensor, *others: Tensor | None) -> tuple[Tensor, Tensor]:
    """Returns the maxima and the slots that hold them."""
    check_rows(index, index.shape, x, x.shape[1:])
    outputs = _outputs(x, index)
    arrays = _arrays(x, index, *others, *outputs)
    run_threaded(_forward, len(index), 2 * index.numel() * x.size(1), *arrays)
    return outputs


@operator(f"(Tensor grad, Tensor winner, {_GRAPH}) -> (Tensor, Tensor)", _gradients)
def gather_max_backward(
    grad: Tensor, winner: Tensor, x: Tensor, index: Tensor, *others: Tensor | None
) -> tuple[Tensor, Tensor]:
    grads = _gradients(grad, winner, x)
    arrays = _arrays(grad, winner, index, *others, *grads)
    run_threaded(_backward, -(-x.size(1) // WIDTH), 2 * index.numel() * x.size(1), *arrays)
    return grads


def _arrays(*tensors: Tensor | None) -> list[np.ndarray | None]:
    return [None if tensor is None else as_array(tensor) for tensor in tensors]


# Without _nrt=False, Numba would count references to the arrays at every call.
@kernel(_nrt=False, forceinline=True)
def _list_neighbours(
    q: int,
    index: np.ndarray,
    mask: np.ndarray,
    pos: np.ndarray | None,
    query: np.ndarray | None,
    rows: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Writes the rows and the offsets of a query's neighbours, and returns their number."""
    count, i = 0, np.uint64(q)
    prefetch(index, (q + 32) * index.shape[1])
    for slot in range(index.shape[1]):
        if mask[i, slot]:
            j = rows[np.uint64(count)] = index[i, slot]
            if pos is not None and query is not None:
                for axis in range(3):
                    offsets[np.uint64(count), axis] = pos[np.uint64(j), axis] - query[i, axis]
            count += 1
    return count


@kernel(_nrt=False, forceinline=True)
def _largest_message(
    x: np.ndarray,
    weight: np.ndarray | None,
    rows: np.ndarray,
    offsets: np.ndarray,
    count: int,
    c: int,
) -> tuple[Any, Any]:
    """Returns the maxima of the channels from ``c`` on, and their places among the neighbours."""
    channels, rest = x.shape[1], x.shape[1] - c
    best, winner, invalid = splat(x, -np.inf if count else 0), splat(rows, 0), splat(x, 0)
    if weight is not None:
        along_x, along_y = load(weight, c, rest), load(weight, channels + c, rest)
        along_z = load(weight, 2 * channels + c, rest)
    for place in range(np.uint64(count)):
        value = load(x, rows[place] * channels + c, rest)
        if weight is not None:
            value = multiply_add(splat(x, offsets[place, 0]), along_x, value)
            value = multiply_add(splat(x, offsets[place, 1]), along_y, value)
            value = multiply_add(splat(x, offsets[place, 2]), along_z, value)
        winner = select(best < value, splat(rows, place), winner)
        best, invalid = maximum(value, best), select(value == value, invalid, value)
    return best + invalid, winner  # Any NaN among the values makes the maximum NaN.


@kernel()
def _scaled_max_difference(
    start: int,
    stop: int,
    x: np.ndarray,
    index: np.ndarray,
    mask: np.ndarray,
    pos: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    out: np.ndarray,
) -> None:
    k, channels = index.shape[1], x.shape[1]
    rows, offsets = np.empty(k, np.int32), np.empty((k, 3), x.dtype)
    for q in range(start, stop):
        count = _list_neighbours(q, index, mask, pos, pos, rows, offsets)
        for c in range(0, channels, WIDTH):
            at, rest = q * channels + c, channels - c
            prefetch(x, at + _ROWS_AHEAD * channels)
            prefetch(out, at + 32 * channels)
            gain = _largest_message(x, weight, rows, offsets, count, c)[0] - load(x, at, rest)
            store(out, at, rest, multiply_add(gain, load(scale, c, rest), load(shift, c, rest)))


@kernel()
def _forward(
    start: int,
    stop: int,
    x: np.ndarray,
    index: np.ndarray,
    mask: np.ndarray,
    pos: np.ndarray | None,
    query: np.ndarray | None,
    weight: np.ndarray | None,
    peak: np.ndarray,
    winner: np.ndarray,
) -> None:
    k, channels = index.shape[1], x.shape[1]
    rows, offsets = np.empty(k, np.int32), np.empty((k, 3), x.dtype)
    for q in range(start, stop):
        count = _list_neighbours(q, index, mask, pos, query, rows, offsets)
        for c in range(0, channels, WIDTH):
            best, place = _largest_message(x, weight, rows, offsets, count, c)
            store(peak, q * channels + c, channels - c, best)
            store(winner, q * channels + c, channels - c, place)


@kernel()
def _backward(
    start: int,
    stop: int,
    grad: np.ndarray,
    winner: np.ndarray,
    index: np.ndarray,
    mask: np.ndarray,
    pos: np.ndarray | None,
    query: np.ndarray | None,
    grad_x: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    """Handles the vectors of channels from ``start`` to ``stop``, so no two threads write one."""
    k, channels, zero = index.shape[1], grad.shape[1], splat(grad, 0)
    rows, offsets = np.empty(k, np.int32), np.zeros((k, 3), grad.dtype)
    for c in range(start * WIDTH, stop * WIDTH, WIDTH):
        rest, along_x, along_y, along_z = channels - c, zero, zero, zero
        for q in range(len(index)):
            count = _list_neighbours(q, index, mask, pos, query, rows, offsets)
            g, won = stream(grad, q * channels + c, rest), stream(winner, q * channels + c, rest)
            for place in range(np.uint64(count)):
                share, at = select(won == splat(rows, place), g, zero), rows[place] * channels + c
                store(grad_x, at, rest, load(grad_x, at, rest) + share)
                along_x = multiply_add(splat(grad, offsets[place, 0]), share, along_x)
                along_y = multiply_add(splat(grad, offsets[place, 1]), share, along_y)
                along_z = multiply_add(splat(grad, offsets[place, 2]), share, along_z)
        for axis, lanes in enumerate((along_x, along_y, along_z)):
            store(grad_weight, axis * channels + c, rest, lanes)
