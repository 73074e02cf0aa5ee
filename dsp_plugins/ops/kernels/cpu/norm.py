"""Batch norm in training, with any ReLU after it. torch's own backward is several times slower."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, maximum, multiply_add, select, splat, store, stream

_BLOCK = 512  # Each partial sum covers this many rows, whatever the number of threads.
_WORK = 8  # A pass over one value takes about as long as this many arithmetic operations.


class MeasuredNorm(torch.autograd.Function):
    """Normalises with batch statistics. Returns the output, the mean and the biased variance."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        rows, out = as_array(x), x.new_empty(x.shape)
        mean, var = _mean_and_variance(x, rows)
        inverse_std = (var + eps).rsqrt()
        norm = as_array(torch.stack([mean, weight * inverse_std, bias]))
        run_threaded(_normalise, len(x), _WORK * x.numel(), rows, norm, relu, out.numpy())
        ctx.save_for_backward(x, weight, bias, mean, inverse_std)
        ctx.mark_non_differentiable(mean, var)
        ctx.relu = relu
        return out, mean, var

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        x, weight, bias, mean, inverse_std = ctx.saved_tensors
        scale = weight * inverse_std
        # The gradient passes where scale · (x − mean) is above this.
        floor = -bias if ctx.relu else torch.full_like(bias, -torch.inf)
        inputs = [as_array(value) for value in (grad, x, torch.stack([mean, scale, floor]))]
        sums = x.new_zeros(-(-len(x) // _BLOCK), 2, x.size(1))
        run_threaded(_sum_gradients, len(sums), _WORK * x.numel(), *inputs, sums.numpy())
        grad_bias, centred = sums.sum(0)
        slopes = torch.stack([grad_bias, centred * inverse_std**2]) * (-scale / len(x))
        grad_x = x.new_empty(x.shape)
        run_threaded(
            _input_gradient, len(x), _WORK * x.numel(), *inputs, as_array(slopes), grad_x.numpy()
        )
        return grad_x, centred * inverse_std, grad_bias, None, None


def _mean_and_variance(x: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """Each block is measured from its own first row, so that a large mean costs no precision."""
    origins = x.detach()[::_BLOCK].double()
    sums = x.new_zeros(len(origins), 2, x.size(1))
    run_threaded(_sum_deviations, len(sums), _WORK * x.numel(), rows, sums.numpy())
    deviations, squares = sums.double().unbind(1)
    counts = (len(x) - torch.arange(0, len(x), _BLOCK)).clamp(max=_BLOCK)[:, None]
    mean = (deviations + counts * origins).sum(0) / len(x)
    shift = origins - mean
    var = (squares + shift * (2 * deviations + counts * shift)).sum(0) / len(x)
    return mean.to(x.dtype), var.clamp(min=0).to(x.dtype)


@kernel()
def _sum_deviations(start: int, stop: int, x: np.ndarray, sums: np.ndarray) -> None:
    channels = x.shape[1]
    for block in range(start, stop):
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(x))):
            for c in range(0, channels, WIDTH):
                at, rest = block * 2 * channels + c, channels - c
                origin = load(x, block * _BLOCK * channels + c, rest)
                deviation = stream(x, row * channels + c, rest) - origin
                squares = multiply_add(deviation, deviation, load(sums, at + channels, rest))
                store(sums, at, rest, load(sums, at, rest) + deviation)
                store(sums, at + channels, rest, squares)


@kernel()
def _normalise(
    start: int, stop: int, x: np.ndarray, norm: np.ndarray, relu: bool, out: np.ndarray
) -> None:
    """``norm`` holds the mean, the scale and the bias."""
    channels, floor = x.shape[1], splat(x, 0 if relu else -np.inf)
    for row in range(start, stop):
        for c in range(0, channels, WIDTH):
            at, rest = row * channels + c, channels - c
            centred = stream(x, at, rest) - load(norm, c, rest)
            value = centred * load(norm, channels + c, rest) + load(norm, 2 * channels + c, rest)
            store(out, at, rest, maximum(floor, value))


@kernel(_nrt=False, forceinline=True)  # Counting references would take most of the time.
def _before_relu(
    grad: np.ndarray, x: np.ndarray, norm: np.ndarray, row: int, c: int
) -> tuple[Any, ...]:
    """Returns the gradient that the ReLU lets through, x − mean, and the scale."""
    channels = x.shape[1]
    at, rest = row * channels + c, channels - c
    centred, scale = stream(x, at, rest) - load(norm, c, rest), load(norm, channels + c, rest)
    blocked = centred * scale <= load(norm, 2 * channels + c, rest)
    return select(blocked, splat(x, 0), stream(grad, at, rest)), centred, scale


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
