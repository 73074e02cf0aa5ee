"""The gate behind ``identity_start``."""

import torch
from torch import Tensor, nn

from ...ops.fused.dispatch import fusable


@fusable
class Gate(nn.Module):
    """before + weight ⊙ (after − before), with one weight for each channel.

    The weights start at 0, which gives exactly ``before``. Weights of 1 give ``after``.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(channels))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        return before + (self.weight * (after - before)).to(before.dtype)
