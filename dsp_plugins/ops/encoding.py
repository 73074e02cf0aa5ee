"""DSPoint's high-frequency encoding (eq. 5)."""

import math

import torch
from torch import Tensor

from .precision import at_least_float32


def encoding_width(num_frequencies: int = 10, coordinates: int = 3) -> int:
    """The columns that :func:`high_frequency_encoding` returns."""
    return coordinates * (2 * num_frequencies + 1)


def high_frequency_encoding(pos: Tensor, num_frequencies: int = 10) -> Tensor:
    r"""Maps each row :math:`c` to :math:`c \| \sin 2^0 \pi c \| \cos 2^0 \pi c \| \dots`.

    Shapes: (P, D) to (P, D · (2 · ``num_frequencies`` + 1)), in at least float32.
    """
    pos = at_least_float32(pos)
    width = pos.size(1)
    # One product and one sine make all the columns, since cos(a) = sin(a + π/2).
    wave = torch.arange(-1, 2 * num_frequencies, device=pos.device)
    frequency = math.pi * 2 ** (wave // 2).to(pos.dtype)
    phase = math.pi / 2 * (wave % 2).to(pos.dtype)
    encoding = pos.repeat(1, len(wave)).mul_(frequency.repeat_interleave(width))
    encoding = encoding.add_(phase.repeat_interleave(width)).sin_()
    encoding[:, :width] = pos
    return encoding
