"""Batch normalisation with a fused ReLU, with padding left out, or as a scale and a shift."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..execution import runs_eagerly_on_cpu
from ..precision import at_least_float32

# A BatchNorm1d with weights and running statistics, or the SyncBatchNorm that has replaced it.
Norm = Any


def fused_batch_norm(
    norm: Norm, x: Tensor, mask: Tensor | None = None, *, relu: bool = False
) -> Tensor:
    """Equals ``norm(x)``, or ``norm(x).relu()``.

    Rows where the (P, 1) ``mask`` is false are padding: they stay out of the batch statistics, and
    their outputs mean nothing.
    """
    if isinstance(norm, nn.SyncBatchNorm):
        real = None if mask is None else mask[:, 0]
        out = norm(x) if real is None else torch.zeros_like(x).index_put((real,), norm(x[real]))
    elif not uses_batch_statistics(norm, len(x)):
        out = F.batch_norm(
            x, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps
        )
    elif mask is not None:
        out = _masked_batch_norm(norm, x, mask)
    elif runs_eagerly_on_cpu(x) and x.dtype == norm.weight.dtype and x.element_size() >= 4:
        from ..kernels.cpu.norm import MeasuredNorm  # Imported here, since a GPU needs no Numba.

        out, mean, var = MeasuredNorm.apply(x, norm.weight, norm.bias, norm.eps, relu)
        update_running_statistics(norm, mean, var, len(x))
        return out
    else:
        out = nn.BatchNorm1d.forward(norm, x)
    return out.relu_() if relu else out


def uses_batch_statistics(norm: Norm, num_rows: int) -> bool:
    """Whether a batch of that many rows is normalised by its own mean and variance."""
    return norm.training and num_rows > 1


def scale_and_shift(norm: Norm, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
    """The two vectors for which normalising ``x`` by these statistics is ``x * scale + shift``."""
    scale = norm.weight * torch.rsqrt(var + norm.eps)
    return scale, torch.addcmul(norm.bias, mean, scale, value=-1)


def fixed_map(norm: Norm) -> tuple[Tensor, Tensor]:
    """The scale and the shift that ``norm`` applies in evaluation."""
    return scale_and_shift(norm, norm.running_mean, norm.running_var)


def folds(norm: Norm) -> bool:
    """Whether ``norm`` is a fixed map, which can be folded into the weights beside it."""
    return not norm.training and is_local(norm)


def is_local(norm: Norm) -> bool:
    """A ``SyncBatchNorm`` exchanges statistics between processes, so it is always called."""
    return not isinstance(norm, nn.SyncBatchNorm)


@torch.no_grad()
def update_running_statistics(
    norm: Norm, mean: Tensor, var: Tensor, num_rows: int | Tensor, is_valid: bool | Tensor = True
) -> None:
    """Adds a batch's mean and biased variance to the running ones, as ``BatchNorm1d`` does."""
    norm.num_batches_tracked += is_valid
    rate = 1 / norm.num_batches_tracked.clamp(min=1) if norm.momentum is None else norm.momentum
    norm.running_mean += rate * (mean - norm.running_mean)
    norm.running_var += rate * (var * (num_rows / (num_rows - 1)) - norm.running_var) * is_valid


def _masked_batch_norm(norm: Norm, x: Tensor, mask: Tensor) -> Tensor:
    with torch.no_grad():
        values = at_least_float32(x)
        count = mask.sum().to(values.dtype)
        enough, count = count > 1, count.clamp(min=2)
        mean = (values * mask).sum(0) / count
        var = (values - mean).square_().mul_(mask).sum(0) / count
        mean, var = mean.where(enough, norm.running_mean), var.where(enough, norm.running_var)
        update_running_statistics(norm, mean, var, count, enough)
    share = mask * (enough / count)
    return _NormOfRows.apply(x, norm.weight, norm.bias, mean, torch.rsqrt(var + norm.eps), share)


class _NormOfRows(torch.autograd.Function):
    """Batch norm in which each row has the given (P, 1) share of the mean and of the variance.

    Like the ordinary batch norm, it keeps no large tensor but its input for the backward pass.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, rstd: Tensor, share: Tensor
    ) -> Tensor:
        ctx.save_for_backward(x, weight, mean, rstd, share)
        return torch.addcmul(bias, x - mean, weight * rstd).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, rstd, share = ctx.saved_tensors
        if torch.is_grad_enabled():  # For second derivatives, the statistics must depend on x.
            mean = mean + _only_gradient((x * share).sum(0))
            rstd = (rstd**-2 + _only_gradient(((x - mean).square() * share).sum(0))).rsqrt()
        normalised, grad = (x - mean) * rstd, at_least_float32(grad)
        grad_weight, grad_bias = (grad * normalised).sum(0), grad.sum(0)
        through_statistics = torch.addcmul(grad_bias, normalised, grad_weight)
        grad_x = torch.addcmul(grad, through_statistics, share, value=-1).mul_(weight * rstd)
        return grad_x.to(x.dtype), grad_weight, grad_bias, None, None, None


def _only_gradient(x: Tensor) -> Tensor:
    return x - x.detach()
