"""A bank of matrices that each edge mixes in its own way, as in PAConv and KPConv."""

import torch
from torch import Tensor, nn

from ..ops import weighted_gather


def new_bank(num_kernels: int, in_channels: int, out_channels: int) -> nn.Parameter:
    return nn.Parameter(
        nn.init.kaiming_normal_(torch.empty(num_kernels, in_channels, out_channels))
    )


def mix_per_edge(x: Tensor, bank: Tensor, row: Tensor, scores: Tensor) -> Tensor:
    r"""For each edge, :math:`\sum_m s_m x_\mathrm{row} W_m`: multiplies first, then gathers.

    Shapes: ``x`` (P, C), ``bank`` (M, C, C'), ``row`` (E,) and ``scores`` (E, M) give (E, C').
    """
    num_kernels, _, out_channels = bank.shape
    products = (x @ bank.transpose(0, 1).flatten(1)).view(-1, out_channels)
    index = row[:, None] * num_kernels + torch.arange(num_kernels, device=row.device)
    return weighted_gather(products, index, scores[:, :, None]).squeeze(1)


def mix_and_sum(x: Tensor, bank: Tensor, index: Tensor, scores: Tensor) -> Tensor:
    r"""For each centre, :math:`\sum_m (\sum_j s_{jm} x_j) W_m`: gathers first, then multiplies.

    Shapes: ``index`` (Q, k) and ``scores`` (Q, k, M) give (Q, C').
    """
    return weighted_gather(x, index, scores).flatten(1) @ bank.flatten(0, 1)
