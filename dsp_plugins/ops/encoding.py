"""DSPoint's high-frequency encoding (eq. 5)."""

import math

import torch
from torch import Tensor

from .precision import at_least_float32


def encoding_width(num_frequencies: int = 10, coordinates: int = 3) -> int:
    """The number of columns that :func:`high_frequency_encoding` returns.

    Args:
        num_frequencies: The number of frequencies (default: 10).
        coordinates: The number of columns that are encoded (default: 3).
    """
    return coordinates * (2 * num_frequencies + 1)


def high_frequency_encoding(pos: Tensor, num_frequencies: int = 10) -> Tensor:
    r"""Maps each row :math:`c` to :math:`c \| \sin 2^0 \pi c \| \cos 2^0 \pi c \| \dots`.

    This is the γ of DSPoint's eq. 5. The result has shape (P, D · (2L + 1)), in at least float32.

    Args:
        pos: The (P, D) coordinates.
        num_frequencies: L, the number of frequencies, each twice the one before (default: 10).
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
