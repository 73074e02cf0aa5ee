"""Wu et al.'s PointConv, which is not PyG's ``PointNetConv``."""

import torch
from torch import Tensor

from ...ops.fused.dispatch import fusable
from ...ops.fused.edge_sums import fused_density_conv
from ...ops.geometry import Points
from ...ops.neighbours import Graph
from ..dense.linear import Linear
from ..dense.mlp import MLP, LinearNormReLU
from ..limits import check_finite
from .neighbour_conv import NeighbourConv


@fusable
class DensityConv(NeighbourConv):
    r"""The density-weighted `PointConv <https://arxiv.org/abs/1811.07246>`_, in DSPoint's Table 3.

    .. math::
        o_i = \mathrm{LBR}\left(\mathrm{flatten}
              \sum_j s_{ij} \, \mathrm{LBR}((p_j - p_i) \,\|\, x_j) \otimes w(p_j - p_i)\right)

    Here j runs over the neighbours of point i, p is a position, ‖ joins channels, ⊗ is the outer
    product, and LBR is :class:`LinearNormReLU`. w is an MLP with 16 outputs. The scale s is an MLP
    of the inverse density at j, divided by the largest among the neighbours of i.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        k: The number of neighbours of each point, itself included (default: 8).
        bandwidth: The standard deviation of the Gaussian that estimates the density
            (default: 0.1).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> DensityConv(16, 32)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 32])
    """

    needs_target_features = False
    fused_form = fused_density_conv

    def __init__(
        self, in_channels: int, out_channels: int, *, k: int = 8, bandwidth: float = 0.1
    ) -> None:
        super().__init__(in_channels, out_channels, k, "sum")
        check_finite(bandwidth=bandwidth)
        self.bandwidth = bandwidth
        self.edge_mlp = LinearNormReLU(3 + in_channels, out_channels)
        self.weight_mlp = MLP([3, 8, 8, 16])
        self.density_mlp = MLP([1, 16, 8])
        self.density_lin = Linear(8, 1)
        self.out_mlp = LinearNormReLU(16 * out_channels, out_channels)

    def convolve(self, source: Points, target: Points, graph: Graph) -> Tensor:
        # The inverse density travels along the edges as a last feature.
        inverse_density = 1 / source.geometry.density(self.bandwidth)[:, None]
        source = Points(source.geometry, torch.cat([source.x, inverse_density], 1))
        return self.out_mlp(super().convolve(source, target, graph))

    def message(
        self, x_j: Tensor, pos_i: Tensor, pos_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        x_j, inverse_density, offset = x_j[:, :-1], x_j[:, -1:].detach(), pos_j - pos_i
        relative = self.relative_to_largest(inverse_density, index, size_i)
        s_ij = self.density_lin(self.density_mlp(relative)).sigmoid()
        features = s_ij * self.edge_mlp(torch.cat([offset, x_j], 1))
        return (features[:, :, None] * self.weight_mlp(offset)[:, None]).flatten(1)

    @staticmethod
    def relative_to_largest(values: Tensor, centre: Tensor, num_centres: int) -> Tensor:
        """Divides the (E, 1) values of the edges by the largest among the edges of their centre."""
        largest = values.new_zeros(num_centres).scatter_reduce(0, centre, values[:, 0], "amax")
        return values / largest[centre, None]
