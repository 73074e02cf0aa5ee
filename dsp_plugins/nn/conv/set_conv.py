"""PointNet++'s shared MLP over a ball of neighbours."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...ops.fused.dispatch import fusable
from ...ops.fused.edge_mlp import fused_set_conv
from ..dense.mlp import MLP
from ..limits import check_widths
from .neighbour_conv import NeighbourConv


@fusable
class SetConv(NeighbourConv):
    r"""The set abstraction of `PointNet++ <https://arxiv.org/abs/1706.02413>`_, at one radius.

    .. math::
        o_i = \max_j \mathrm{MLP}(x_j \,\|\, (p_j - p_i))

    Here j runs over the neighbours of point i, p is a position, and ‖ joins channels.

    Args:
        in_channels: The width of the input. It may be 0, with ``x=None``.
        channels: The widths of the MLP's layers. The last is ``out_channels``.
        k: The largest number of neighbours of a point. The nearest are kept (default: 32).
        radius: The largest distance to a neighbour (default: no limit).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> pos = torch.rand(100, 3)
        >>> SetConv(0, [32, 64], radius=0.3)(None, (pos, pos[:10])).shape
        torch.Size([10, 64])
    """

    needs_target_features = False
    fused_form = fused_set_conv

    def __init__(
        self, in_channels: int, channels: Sequence[int], *, k: int = 32, radius: float = math.inf
    ) -> None:
        check_widths(channels=channels)
        super().__init__(in_channels, channels[-1], k, "max", radius)
        self.mlp = MLP([in_channels + 3, *channels])

    def message(self, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        return self.mlp(torch.cat([x_j, pos_j - pos_i], 1))
