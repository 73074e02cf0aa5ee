"""Softmax and dropout, where torch's own are slow on a CPU."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..execution import runs_eagerly_on_cpu

LONGEST_SHORT_ROW = 16
_LEVELS = 1 << 16


def softmax(logits: Tensor) -> Tensor:
    """Equals ``logits.softmax(1)`` for logits of shape (P, C)."""
    is_short = 0 < logits.size(1) <= LONGEST_SHORT_ROW and len(logits) > 256
    if not (runs_eagerly_on_cpu(logits) and is_short and logits.element_size() >= 4):
        return logits.softmax(1)
    from ..kernels.cpu.softmax import ShortSoftmax  # A GPU needs no Numba.

    return ShortSoftmax.apply(logits)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Is distributed as ``F.dropout(x, rate)``, with the rate rounded to a multiple of 2⁻¹⁶.

    torch draws its random numbers one at a time, so each 64-bit number serves four values here.
    """
    dropped = round(rate * _LEVELS)
    if not runs_eagerly_on_cpu(x) or x.numel() < _LEVELS or not 0 < dropped < _LEVELS:
        return F.dropout(x, rate)
    bits = x.new_empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    is_kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - _LEVELS // 2
    return x * is_kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - dropped))
