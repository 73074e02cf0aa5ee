"""A bank of matrices that each edge mixes in its own way, as in PAConv and KPConv."""

import torch
from torch import Tensor, nn

from ..ops import mix_rows, weighted_gather
from ..ops.blocks import in_blocks
from ..ops.linear import linear


def new_bank(num_kernels: int, in_channels: int, out_channels: int) -> nn.Parameter:
    return nn.Parameter(
        nn.init.kaiming_normal_(torch.empty(num_kernels, in_channels, out_channels))
    )


def mix_per_edge(scores: Tensor, *terms: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    r"""For each edge, :math:`\sum_m s_m x_\mathrm{row} W_m`: multiplies first, then gathers.

    Shapes: ``scores`` (E, M), and terms ``(x, bank, row)`` of (P, C), (M, C, C') and (E,) that are
    summed, give (E, C').
    """
    tables = [
        linear(x, bank.mT.flatten(0, 1)).unflatten(1, (len(bank), -1)) for x, bank, _ in terms
    ]
    return mix_rows(tables, [row for _, _, row in terms], scores)


def mix_and_sum(x: Tensor, bank: Tensor, index: Tensor, scores: Tensor) -> Tensor:
    r"""For each centre, :math:`\sum_m (\sum_j s_{jm} x_j) W_m`: gathers first, then multiplies.

    Shapes: ``index`` (Q, k) and ``scores`` (Q, k, M) give (Q, C').
    """
    weight = bank.flatten(0, 1).T.contiguous()

    def block(index: Tensor, scores: Tensor) -> Tensor:
        return linear(weighted_gather(x, index, scores).flatten(1), weight)

    return in_blocks(block, weight.size(1), index, scores)
