"""Batch norm in training, with any ReLU after it. torch's own backward is several times slower."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, multiply_add, select, splat, store

_BLOCK = 512  # Each partial sum covers this many rows, whatever the number of threads.


class MeasuredNorm(torch.autograd.Function):
    """Normalises with batch statistics. Returns the output, the mean and the biased variance."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        out, mean, inverse_std = torch.native_batch_norm(x, weight, bias, None, None, True, 0, eps)
        var = (inverse_std**-2 - eps).clamp(min=0)
        ctx.save_for_backward(x, weight, bias, mean, inverse_std)
        ctx.mark_non_differentiable(mean, var)
        ctx.relu = relu
        return out.relu_() if relu else out, mean, var

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, weight, bias, mean, inverse_std = ctx.saved_tensors
        scale = weight * inverse_std
        # The gradient passes where scale · (x − mean) is above this.
        floor = -bias if ctx.relu else torch.full_like(bias, -torch.inf)
        inputs = [as_array(value) for value in (grad, x, torch.stack([mean, scale, floor]))]
        sums = x.new_zeros(-(-len(x) // _BLOCK), 2, x.size(1))
        run_threaded(_sum_gradients, len(sums), x.numel(), *inputs, sums.numpy())
        grad_bias, centred = sums.sum(0)
        slopes = torch.stack([grad_bias, centred * inverse_std**2]) * (-scale / len(x))
        grad_x = x.new_empty(x.shape)
        run_threaded(_input_gradient, len(x), x.numel(), *inputs, as_array(slopes), grad_x.numpy())
        return grad_x, centred * inverse_std, grad_bias, None, None


@kernel(inline="always")
def _before_relu(
    grad: np.ndarray, x: np.ndarray, norm: np.ndarray, row: int, c: int
) -> tuple[Any, ...]:
    """Returns the gradient that the ReLU lets through, x − mean, and the scale."""
    channels = x.shape[1]
    at, rest = row * channels + c, channels - c
    centred, scale = load(x, at, rest) - load(norm, c, rest), load(norm, channels + c, rest)
    blocked = centred * scale <= load(norm, 2 * channels + c, rest)
    return select(blocked, splat(x, 0), load(grad, at, rest)), centred, scale


@kernel()
def _sum_gradients(
    start: int, stop: int, grad: np.ndarray, x: np.ndarray, norm: np.ndarray, sums: np.ndarray
) -> None:
    channels = x.shape[1]
    for row in range(start * _BLOCK, min(stop * _BLOCK, len(x))):
        for c in range(0, channels, WIDTH):
            g, centred, _ = _before_relu(grad, x, norm, row, c)
            at, rest = row // _BLOCK * 2 * channels + c, channels - c
            store(sums, at, rest, load(sums, at, rest) + g)
            store(
                sums, at + channels, rest, multiply_add(g, centred, load(sums, at + channels, rest))
            )


@kernel()
def _input_gradient(
    start: int,
    stop: int,
    grad: np.ndarray,
    x: np.ndarray,
    norm: np.ndarray,
    slopes: np.ndarray,
    grad_x: np.ndarray,
) -> None:
    channels = x.shape[1]
    for row in range(start, stop):
        for c in range(0, channels, WIDTH):
            g, centred, scale = _before_relu(grad, x, norm, row, c)
            rest = channels - c
            drift = multiply_add(centred, load(slopes, channels + c, rest), load(slopes, c, rest))
            store(grad_x, row * channels + c, rest, multiply_add(g, scale, drift))
