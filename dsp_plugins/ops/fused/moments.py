"""The mean and covariance of rows."""

from typing import Any

import torch
from torch import Tensor

from ..precision import at_least_float32, without_autocast
from .linear import linear

_VALUES_PER_CHUNK = 1 << 20  # Centring in chunks avoids a copy of the whole input.


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Equals ``x.mean(0), x.T.cov(correction=0)``, computed in at least float32."""
    with without_autocast(x.device):
        return _Moments.apply(at_least_float32(x))


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, scatter = x.mean(0), x.new_zeros(x.size(1), x.size(1))
        for rows in x.split(max(1, _VALUES_PER_CHUNK // x.size(1)) if x.is_cpu else len(x)):
            centred = rows - mean
            scatter.addmm_(centred.T, centred)
        ctx.save_for_backward(x, mean)
        return mean, scatter / len(x)

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_covariance: Tensor) -> Tensor:
        x, mean = ctx.saved_tensors
        with without_autocast(x.device):
            slope = (grad_covariance + grad_covariance.T) / len(x)
            return linear(x, slope, grad_mean / len(x) - mean @ slope)
