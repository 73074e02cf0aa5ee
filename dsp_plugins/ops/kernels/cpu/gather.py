"""The weighted gather and its gradients, without a tensor of gathered rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...precision import at_least_float32
from ..registration import operator
from .runtime import as_array, check_rows, kernel, run_threaded
from .simd import WIDTH, load, multiply_add, splat, store, total


def weighted_gather(x: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    values = at_least_float32(x)
    return _WeightedGather.apply(values, index.long(), weight.to(values.dtype))


class _WeightedGather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, index, weight)
        return gather_forward(x, index, weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        grad_x, grad_weight = gather_backward(grad, *ctx.saved_tensors)
        return grad_x, None, grad_weight


def _output(x: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    return x.new_empty(index.size(0), weight.size(2), x.size(1))


def _gradients(grad: Tensor, x: Tensor, index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return x.new_zeros(x.shape), weight.new_empty(weight.shape)


@operator("(Tensor x, Tensor index, Tensor weight) -> Tensor", _output)
def gather_forward(x: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    check_rows(index, weight.shape[:2], x, x.shape[1:2])
    out = _output(x, index, weight)
    work = weight.numel() * x.size(1)
    run_threaded(_gather, len(index), work, *map(as_array, (x, index, weight, out)))
    return out


@operator("(Tensor grad, Tensor x, Tensor index, Tensor weight) -> (Tensor, Tensor)", _gradients)
def gather_backward(
    grad: Tensor, x: Tensor, index: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    grads = _gradients(grad, x, index, weight)
    arrays = map(as_array, (grad, x, index, weight, *grads))
    run_threaded(_scatter, len(x), 2 * weight.numel() * x.size(1), *arrays, shares_per_thread=2)
    return grads


@kernel()
def _gather(
    start: int, stop: int, x: np.ndarray, index: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    k, mixes, channels = index.shape[1], weight.shape[2], x.shape[1]
    for q in range(np.uint64(start), np.uint64(stop)):
        first = np.int64(q) * mixes * channels
        for c in range(0, channels, WIDTH):
            rest = channels - c
            for m in range(0, mixes - 3, 4):  # Four sums share each load.
                s0 = s1 = s2 = s3 = splat(x, 0)
                for j in range(k):
                    row = load(x, index[q, j] * channels + c, rest)
                    s0 = multiply_add(splat(x, weight[q, j, np.uint64(m)]), row, s0)
                    s1 = multiply_add(splat(x, weight[q, j, np.uint64(m + 1)]), row, s1)
                    s2 = multiply_add(splat(x, weight[q, j, np.uint64(m + 2)]), row, s2)
                    s3 = multiply_add(splat(x, weight[q, j, np.uint64(m + 3)]), row, s3)
                for step, lanes in enumerate((s0, s1, s2, s3)):
                    store(out, first + (m + step) * channels + c, rest, lanes)
            for m in range(mixes - mixes % 4, mixes):
                s0 = splat(x, 0)
                for j in range(k):
                    row = load(x, index[q, j] * channels + c, rest)
                    s0 = multiply_add(splat(x, weight[q, j, m]), row, s0)
                store(out, first + m * channels + c, rest, s0)


@kernel()
def _scatter(
    start: int,
    stop: int,
    grad: np.ndarray,
    x: np.ndarray,
    index: np.ndarray,
    weight: np.ndarray,
    grad_x: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    """Adds the gradients for rows ``start`` to ``stop`` only, so no two threads write one row."""
    mixes, channels = weight.shape[2], x.shape[1]
    for q in range(len(index)):
        for j in range(index.shape[1]):
            if not start <= index[q, j] < stop:
                continue
            row, first = index[q, j] * channels, q * mixes * channels
            for c in range(0, channels, WIDTH):
                lanes = load(grad_x, row + c, channels - c)
                for m in range(mixes):
                    g = load(grad, first + m * channels + c, channels - c)
                    lanes = multiply_add(splat(x, weight[q, j, m]), g, lanes)
                store(grad_x, row + c, channels - c, lanes)
            for m in range(mixes):
                lanes = splat(x, 0)
                for c in range(0, channels, WIDTH):
                    g = load(grad, first + m * channels + c, channels - c)
                    lanes = multiply_add(load(x, row + c, channels - c), g, lanes)
                grad_weight[q, j, m] = total(lanes)
