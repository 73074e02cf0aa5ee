"""Kernel point convolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import check_positive
from ..ops import Neighbours
from .bank import mix_and_sum, mix_per_edge, new_bank
from .layer import Points
from .neighbour_conv import EdgeEnds, NeighbourConv

_SPREAD, _REACH = 0.66, 0.48  # Of the radius: where the kernel points are, and σ.


class KPConv(NeighbourConv):
    r"""The rigid `KPConv <https://arxiv.org/abs/1904.08889>`_, from DSPoint's Table 3.

    .. math::
        o_i = \sum_j \sum_m \max(0, 1 - \|p_j - p_i - c_m\| / \sigma) \, x_j W_m

    The 15 kernel points are the centre, and the directions of a cube's faces and corners.

    Args:
        k, radius: The ``k`` nearest points within ``radius`` are the neighbours. The default
            suits 1,024 points in the unit ball.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

    needs_target_features = False
    kernel_points: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, *, k: int = 32, radius: float = 0.15
    ) -> None:
        super().__init__(in_channels, out_channels, k, "sum", radius)
        check_positive(radius=radius)
        corners = [(x, y, z) for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0)]
        directions = torch.cat(
            [torch.zeros(1, 3), torch.eye(3), -torch.eye(3), torch.tensor(corners)]
        )
        self.register_buffer("kernel_points", _SPREAD * radius * F.normalize(directions))
        self.bank = new_bank(len(directions), in_channels, out_channels)

    def reset_parameters(self) -> None:
        nn.init.kaiming_normal_(self.bank)

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        return mix_per_edge(self._influence(ends), (x_source, self.bank, ends.j))

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        influence = self._influence(EdgeEnds.of(neighbours.edges(), source, target))
        return mix_and_sum(source.x, self.bank, neighbours.index, neighbours.to_slots(influence))

    def _influence(self, ends: EdgeEnds) -> Tensor:
        distance = (ends.offset[:, None] - self.kernel_points).norm(dim=2)
        return (1 - distance / (_REACH * self.radius)).relu()
