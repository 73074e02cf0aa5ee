"""The weighted gather and its gradients, without a tensor of gathered rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....errors import InputError
from ...precision import at_least_float32
from .runtime import as_array, kernel, operator, run_threaded

_REORDER_SUMS = {"reassoc", "contract"}  # Unlike all of fastmath, these still carry NaN through.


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
    # The kernels do not check their bounds.
    if weight.shape[:2] != index.shape:
        raise InputError(f"weight {tuple(weight.shape)} does not fit index {tuple(index.shape)}.")
    if index.numel() and not 0 <= index.min() <= index.max() < len(x):
        raise IndexError(f"An index is outside the {len(x)} rows that it should select from.")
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
    run_threaded(_scatter, len(x), 2 * weight.numel() * x.size(1), *arrays)
    return grads


@kernel(fastmath=_REORDER_SUMS)
def _gather(
    start: int, stop: int, x: np.ndarray, index: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    k, channels = index.shape[1], x.shape[1]
    for q in range(start, stop):
        for m in range(weight.shape[2]):
            for c in range(channels):
                out[q, m, c] = 0
            # Four neighbours at a time, so that each sum is loaded and stored less often.
            for j in range(0, k - 3, 4):
                r0, r1, r2, r3 = index[q, j], index[q, j + 1], index[q, j + 2], index[q, j + 3]
                w0, w1 = weight[q, j, m], weight[q, j + 1, m]
                w2, w3 = weight[q, j + 2, m], weight[q, j + 3, m]
                for c in range(channels):
                    out[q, m, c] += w0 * x[r0, c] + w1 * x[r1, c] + w2 * x[r2, c] + w3 * x[r3, c]
            for j in range(k - k % 4, k):
                r0, w0 = index[q, j], weight[q, j, m]
                for c in range(channels):
                    out[q, m, c] += w0 * x[r0, c]


@kernel(fastmath=_REORDER_SUMS)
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
    """Serves the slots that read rows ``start`` to ``stop``, so no two threads write one row."""
    for q in range(len(index)):
        for j in range(index.shape[1]):
            row = index[q, j]
            if start <= row < stop:
                for m in range(weight.shape[2]):
                    w, dot = weight[q, j, m], x.dtype.type(0)
                    for c in range(x.shape[1]):
                        dot += grad[q, m, c] * x[row, c]
                        grad_x[row, c] += w * grad[q, m, c]
                    grad_weight[q, j, m] = dot
