"""The gradients of a linear map's weight and bias, for many rows.

torch sends ``grad.T @ x`` to MKL, which leaves the 512-bit vectors of AMD processors unused.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...execution import HAS_WIDE_VECTORS
from ...fused.linear import linear
from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, multiply_add, prefetch, select, splat, store

# A tile of 8 × 32 sums takes 16 vector registers, so it needs 512-bit vectors.
_TILE_OUTPUTS, _TILE_INPUTS = 8, 2 * WIDTH
_ROWS_IN_CACHE = 64
_OUTPUTS_PER_JOB = 128
_ROWS_PER_PART, _MAX_PARTS = 4096, 16


class LinearReLU(torch.autograd.Function):
    """Equals ``linear(x, weight, bias).relu()``, with one pass fewer over the gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        out = linear(x, weight, bias).relu_().detach()
        ctx.save_for_backward(x.to(out.dtype), weight, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, out), (for_x, _, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        grad, grad_weight, grad_bias = _gradients(grad, x, out)
        return (
            linear(grad, weight.T) if for_x else None,
            grad_weight,
            grad_bias if for_bias else None,
        )


def linear_gradients(grad: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Equals ``(grad.T @ x, grad.sum(0))``."""
    return _gradients(grad, x, None)[1:]


def _gradients(grad: Tensor, x: Tensor, relu_out: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the gradients of the product, weight and bias, given the output of any ReLU."""
    outputs, inputs = grad.size(1), x.size(1)
    if torch.is_grad_enabled() or not HAS_WIDE_VECTORS or outputs % _TILE_OUTPUTS:
        if relu_out is not None:
            grad = torch.ops.aten.threshold_backward(grad, relu_out, 0)
        return grad, *_gradients_by_parts(grad, x)
    grad = grad.contiguous()
    passed = grad if relu_out is None else torch.empty_like(grad)
    # The rows are summed in parts that do not depend on the thread count, nor does the rounding.
    parts = min(-(-len(x) // _ROWS_PER_PART), _MAX_PARTS)
    weight, bias = x.new_zeros(parts, outputs, inputs), x.new_zeros(parts, outputs)
    jobs = parts * -(-outputs // _OUTPUTS_PER_JOB)
    arrays = map(as_array, (grad, grad if relu_out is None else relu_out, passed, x, weight, bias))
    run_threaded(
        _sum_products, jobs, grad.numel() * max(inputs, WIDTH), relu_out is not None, *arrays
    )
    return passed, weight.sum(0), bias.sum(0)


def _gradients_by_parts(grad: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """MKL shares a batch of products among threads better than one with a small result."""
    if grad.size(1) * x.size(1) > 1 << 17:
        return grad.T @ x, grad.sum(0)
    shape = _MAX_PARTS, len(x) // _MAX_PARTS
    rows = shape[0] * shape[1]
    grads, xs = (values[:rows].unflatten(0, shape) for values in (grad, x))
    # It is up to ten times as fast with the narrower factor on the left.
    products = (xs.mT @ grads).mT if x.size(1) < grad.size(1) else grads.mT @ xs
    weight = products.sum(0).addmm(grad[rows:].T, x[rows:])
    return weight, grads.sum(1).sum(0) + grad[rows:].sum(0)


@kernel()
def _sum_products(
    start: int,
    stop: int,
    relu: bool,
    grad: np.ndarray,
    relu_out: np.ndarray,
    passed: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
) -> None:
    """``passed`` gets the gradient that the ReLU lets through. With no ReLU, it is ``grad``."""
    zero = splat(x, 0)
    parts, outputs, inputs = weight.shape
    for job in range(start, stop):
        part, first_output = job % parts, job // parts * _OUTPUTS_PER_JOB
        last_output = min(first_output + _OUTPUTS_PER_JOB, outputs)
        last_row = len(x) * (part + 1) // parts
        for begin in range(len(x) * part // parts, last_row, _ROWS_IN_CACHE):
            end = min(begin + _ROWS_IN_CACHE, last_row)
            for o in range(first_output, last_output, WIDTH):
                total, rest = zero, last_output - o
                for row in range(begin, end):
                    at = row * outputs + o
                    lanes = load(grad, at, rest)
                    if relu:
                        lanes = select(load(relu_out, at, rest) <= zero, zero, lanes)
                        store(passed, at, rest, lanes)
                    total = total + lanes
                store(bias, part * outputs + o, rest, total + load(bias, part * outputs + o, rest))
            for i in range(0, inputs, _TILE_INPUTS):
                for o in range(first_output, last_output, _TILE_OUTPUTS):
                    at = (part * outputs + o) * inputs + i
                    _add_tile(passed, x, begin, end, o, i, weight, at, (grad, relu_out, passed))


@kernel(inline="always")
def _add_tile(
    grad: np.ndarray,
    x: np.ndarray,
    begin: int,
    end: int,
    o: int,
    i: int,
    out: np.ndarray,
    at: int,
    upcoming: tuple,
) -> None:
    """Adds ``grad[begin:end, o : o + 8].T @ x[begin:end, i : i + 32]`` to ``out``, from ``at``.

    Meanwhile it prefetches the next rows of ``x``, and of the ``upcoming`` arrays.
    """
    inputs, rest = x.shape[1], x.shape[1] - i
    # Two tiles share each cache line, so they take turns with the last two arrays.
    first, other = upcoming[0], upcoming[1 + o // _TILE_OUTPUTS % 2]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = (splat(x, 0), splat(x, 0))
    for row in range(begin, end):
        pair = load(x, row * inputs + i, rest), load(x, row * inputs + i + WIDTH, rest - WIDTH)
        ahead = (row + _ROWS_IN_CACHE) * grad.shape[1] + o
        prefetch(first, ahead)
        prefetch(other, ahead)
        prefetch(x, (row + _ROWS_IN_CACHE) * inputs + i + 2 * o % _TILE_INPUTS)
        r = np.uint64(row)
        s0 = _add_scaled(s0, splat(x, grad[r, np.uint64(o)]), pair)
        s1 = _add_scaled(s1, splat(x, grad[r, np.uint64(o + 1)]), pair)
        s2 = _add_scaled(s2, splat(x, grad[r, np.uint64(o + 2)]), pair)
        s3 = _add_scaled(s3, splat(x, grad[r, np.uint64(o + 3)]), pair)
        s4 = _add_scaled(s4, splat(x, grad[r, np.uint64(o + 4)]), pair)
        s5 = _add_scaled(s5, splat(x, grad[r, np.uint64(o + 5)]), pair)
        s6 = _add_scaled(s6, splat(x, grad[r, np.uint64(o + 6)]), pair)
        s7 = _add_scaled(s7, splat(x, grad[r, np.uint64(o + 7)]), pair)
    for low, high in (s0, s1, s2, s3, s4, s5, s6, s7):
        store(out, at, rest, load(out, at, rest) + low)
        store(out, at + WIDTH, rest - WIDTH, load(out, at + WIDTH, rest - WIDTH) + high)
        at += inputs


@kernel()
def _add_scaled(sums: tuple, scale: Any, pair: tuple) -> tuple:
    return multiply_add(scale, pair[0], sums[0]), multiply_add(scale, pair[1], sums[1])
