"""The matrix product behind every per-point linear map."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..execution import HAS_WIDE_VECTORS, runs_eagerly_on_cpu
from ..precision import autocasts_on_cpu

_LARGE = 1 << 24  # Below this many multiplications, any setup costs too much.


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Equals ``F.linear(x, weight, bias)`` for ``x`` of shape (P, C).

    On a CPU a large one may run as a 1×1 convolution. That goes to oneDNN, which uses the 512-bit
    vectors of AMD processors, where the MKL product behind ``F.linear`` does not.
    """
    if x.dtype == torch.float64:  # Float64 positions may reach a float32 layer.
        x = x.to(weight.dtype)
    if not runs_eagerly_on_cpu(x) or len(x) < 256 or not torch.backends.mkldnn.is_available():
        return F.linear(x, weight, bias)
    if autocasts_on_cpu():
        # oneDNN keeps a compiled product for each bfloat16 shape. With a new number of edges at
        # every step, those would fragment the heap without end, so row counts are rounded up.
        padding = -len(x) % (1 << (len(x).bit_length() - 4))
        return (
            F.linear(F.pad(x, (0, 0, 0, padding)), weight, bias)[: len(x)]
            if padding
            else F.linear(x, weight, bias)
        )
    # A product with few inputs costs about as much as one with 16.
    work = len(x) * len(weight) * max(x.size(1), 16)
    if x.dtype != torch.float32 or work < _LARGE or not x.size(1):
        return F.linear(x, weight, bias)
    return (_LargeLinear.apply if torch.is_grad_enabled() else _large_product)(x, weight, bias)


class _LargeLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _large_product(x, weight, bias).detach()  # A view could not be changed in place.

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from ..kernels.cpu.weight_gradient import linear_gradients  # A GPU needs no Numba.

        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        grad = grad.contiguous()
        # oneDNN's weight gradient waits for ever if OpenMP grants it fewer threads than it asked
        # for, and conda-forge's OpenCV lets OpenMP do that.
        grad_weight, grad_bias = (
            linear_gradients(grad, x) if for_weight or for_bias else (None, None)
        )
        grad_x = linear(grad, weight.T) if for_x else None
        return grad_x, grad_weight, grad_bias if for_bias else None


def _large_product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # With narrower vectors MKL is as fast, but for very narrow or very long inputs, and it does
    # not compile a product for each new number of rows.
    if not HAS_WIDE_VECTORS and x.size(1) >= 16 and len(x) < 1 << 17:
        return F.linear(x, weight, bias)
    image = x.contiguous().view(1, len(x), 1, -1).permute(0, 3, 1, 2)
    # On one thread, F.conv2d would go back to MKL.
    out = torch.mkldnn_convolution(image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return out.permute(0, 2, 3, 1).reshape(len(x), -1)
