"""DGCNN's edge convolution."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...errors import check_choice
from ...ops.fused.dispatch import fusable
from ...ops.fused.edge_mlp import fused_edge_conv
from ...ops.geometry import Points
from ...ops.neighbours import Neighbours, search
from ..dense.mlp import MLP
from ..limits import check_widths
from .neighbour_conv import NeighbourConv


@fusable
class EdgeMLPConv(NeighbourConv):
    r"""The EdgeConv of `DGCNN <https://arxiv.org/abs/1801.07829>`_, which finds its own neighbours.

    .. math::
        o_i = \max_j \mathrm{MLP}((x_j - x_i) \,\|\, x_i)

    Here j runs over the neighbours of point i, and ‖ joins channels.

    Args:
        in_channels: The width of the input.
        channels: The widths of the MLP's layers. The last is ``out_channels``.
        k: The number of neighbours of each point, itself included (default: 20).
        dynamic: Whether the neighbours are the nearest in feature space, and not in xyz
            (default: False).
        anchor: Which features join the difference: ``"centre"`` for x_i, or ``"neighbour"`` for
            x_j (default: "centre").
        bias: Whether the linear maps have a bias (default: False).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> pos = torch.rand(100, 3)
        >>> EdgeMLPConv(3, [32, 64])(pos, pos).shape
        torch.Size([100, 64])
    """

    fused_form = fused_edge_conv

    def __init__(
        self,
        in_channels: int,
        channels: Sequence[int],
        *,
        k: int = 20,
        dynamic: bool = False,
        anchor: str = "centre",
        bias: bool = False,
    ) -> None:
        check_widths(channels=channels)
        check_choice("anchor", anchor, ("centre", "neighbour"))
        super().__init__(in_channels, channels[-1], k, "max")
        self.dynamic = dynamic
        self.anchor = anchor
        self.mlp = MLP([2 * in_channels, *channels], bias=bias)

    def find_neighbours(self, source: Points, target: Points) -> Neighbours:
        if not self.dynamic:
            return super().find_neighbours(source, target)
        return search(source.x, source.geometry.layout, target.x, target.geometry.layout, self.k)

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return self.mlp(self.edge_input(x_i, x_j))

    def edge_input(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return torch.cat([x_j - x_i, x_i if self.anchor == "centre" else x_j], 1)
