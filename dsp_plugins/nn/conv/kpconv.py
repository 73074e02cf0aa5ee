"""Kernel point convolution."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...ops.fused.dispatch import fusable
from ...ops.fused.weight_bank import fused_kpconv
from ..limits import check_counts, check_finite
from .neighbour_conv import NeighbourConv

# The distance of the kernel points from the centre, and σ, as fractions of the radius.
_SPREAD, _SIGMA = 0.66, 0.48


@fusable
class KPConv(NeighbourConv):
    r"""The rigid `KPConv <https://arxiv.org/abs/1904.08889>`_, from DSPoint's Table 3.

    .. math::
        o_i = \sum_j \sum_m \max(0, 1 - \|p_j - p_i - c_m\| / \sigma) \, x_j W_m

    Here j runs over the neighbours of point i, p is a position, and σ is 0.48 times the radius.
    Each of the 15 kernel points :math:`c_m` has a matrix :math:`W_m`. One lies at the centre, and
    the others in the directions of a cube's faces and corners, at 0.66 times the radius.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        k: The largest number of neighbours of a point. The nearest are kept (default: 32).
        radius: The largest distance to a neighbour (default: 0.15, which suits 1,024 points in
            the unit ball).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> x, pos = torch.randn(100, 16), torch.rand(100, 3)
        >>> KPConv(16, 32, radius=0.3)(x, pos).shape
        torch.Size([100, 32])
    """

    needs_target_features = False
    fused_form = fused_kpconv
    kernel_points: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, *, k: int = 32, radius: float = 0.15
    ) -> None:
        super().__init__(in_channels, out_channels, k, "sum", radius)
        check_counts(in_channels=in_channels)
        check_finite(radius=radius)
        corners = torch.tensor(list(product((-1.0, 1.0), repeat=3)))
        directions = torch.cat([torch.zeros(1, 3), torch.eye(3), -torch.eye(3), corners])
        self.register_buffer("kernel_points", _SPREAD * radius * F.normalize(directions))
        self.bank = nn.Parameter(torch.empty(len(directions), in_channels, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.kaiming_normal_(self.bank)

    def message(self, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        products = torch.einsum("ec,mcd->emd", x_j.to(self.bank.dtype), self.bank)  # x_j W_m
        return (self.influence(pos_j - pos_i).to(x_j.dtype)[:, :, None] * products).sum(1)

    def influence(self, offset: Tensor) -> Tensor:
        """The (E, 15) weight of each kernel point on each edge."""
        distance = (offset[:, None] - self.kernel_points).norm(dim=2)
        return (1 - distance / (_SIGMA * self.radius)).relu()
