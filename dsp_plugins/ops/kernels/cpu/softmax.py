"""The softmax of short rows, which torch computes without vector instructions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, exp, largest, load, select, splat, store, total

_WORK_PER_ROW = 16 * WIDTH


class ShortSoftmax(torch.autograd.Function):
    """Equals ``x.softmax(1)`` for at most 16 columns."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = x.new_empty(x.shape)
        run_threaded(softmax_rows, len(x), _WORK_PER_ROW * len(x), as_array(x), out.numpy())
        ctx.save_for_backward(out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (out,), grad_x = ctx.saved_tensors, grad.new_empty(grad.shape)
        arrays = map(as_array, (grad, out, grad_x))
        run_threaded(_gradient, len(out), _WORK_PER_ROW * len(out), *arrays)
        return grad_x


@kernel()
def softmax_rows(start: int, stop: int, x: np.ndarray, out: np.ndarray) -> None:
    width = x.shape[1]
    used, lowest = (1 << width) - 1, splat(x, -np.inf)
    for row in range(start, stop):
        # Whole vectors are quicker to move. What they put into the next rows is overwritten.
        count = min(WIDTH, (stop - row) * width)
        logits = select(used, load(x, row * width, count), lowest)
        powers = exp(logits - splat(x, largest(logits)))
        store(out, row * width, count, powers / splat(x, total(powers)))


@kernel()
def _gradient(start: int, stop: int, grad: np.ndarray, out: np.ndarray, grad_x: np.ndarray) -> None:
    width = out.shape[1]
    for row in range(start, stop):
        at, count = row * width, min(WIDTH, (stop - row) * width)
        scores, g = load(out, at, count), load(grad, at, count)
        mean = total(select((1 << width) - 1, scores * g, splat(out, 0)))
        store(grad_x, at, count, scores * (g - splat(out, mean)))
