"""Wu et al.'s PointConv, which is not PyG's ``PointNetConv``."""

import torch
from torch import Tensor

from ..ops import Geometry, Neighbours, dense_runs, join_runs
from ..ops.precision import at_least_float32, without_autocast
from .layer import Linear, Points
from .mlp import MLP, LinearNormReLU
from .neighbour_conv import EdgeEnds, NeighbourConv

_MAX_DISTANCES = 1 << 22  # Held at once while estimating densities.


class DensityConv(NeighbourConv):
    r"""`PointConv <https://arxiv.org/abs/1811.07246>`_, from DSPoint's Table 3.

    .. math::
        o_i = \mathrm{LBR}\left(\mathrm{flatten}
              \sum_j s_{ij} \, \mathrm{LBR}(p_j - p_i \,\|\, x_j) \otimes w(p_j - p_i)\right)

    s is a network of j's inverse density, relative to the largest among i's neighbours. The
    density sums over the whole cloud, so its time is quadratic in the points.

    Args:
        bandwidth: That of the Gaussian which estimates the density.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

    needs_target_features = False

    def __init__(
        self, in_channels: int, out_channels: int, *, k: int = 8, bandwidth: float = 0.1
    ) -> None:
        super().__init__(in_channels, out_channels, k, "sum")
        self.bandwidth = bandwidth
        self.edge_mlp = LinearNormReLU(3 + in_channels, out_channels)
        self.weight_mlp = MLP([3, 8, 8, 16])
        self.density_mlp = MLP([1, 16, 8])
        self.density_lin = Linear(8, 1)
        self.out_mlp = LinearNormReLU(16 * out_channels, out_channels)

    def prepare(self, source: Points, target: Points) -> tuple[Points, Points]:
        geometry = source.geometry
        inverse = geometry.shared(
            ("inverse density", self.bandwidth), lambda: _inverse_density(geometry, self.bandwidth)
        )
        return Points(geometry, torch.cat([source.x, inverse], 1)), target

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        features, weights = self._factors(x_source, len(x_target), ends)
        return (features[:, :, None] * weights[:, None]).flatten(1)

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        ends = EdgeEnds.of(neighbours.edges(), source, target)
        features, weights = self._factors(source.x, len(target.x), ends)
        return (neighbours.to_slots(features).mT @ neighbours.to_slots(weights)).flatten(1)

    def finish(self, out: Tensor) -> Tensor:
        return self.out_mlp(out)

    def _factors(self, x: Tensor, num_centres: int, ends: EdgeEnds) -> tuple[Tensor, Tensor]:
        x_j, offset = x.index_select(0, ends.j), ends.offset
        inverse = x_j[:, -1].detach()
        if ends.mask is not None:
            inverse = inverse.where(ends.mask[:, 0], torch.finfo(inverse.dtype).tiny)
        largest = inverse.new_zeros(num_centres).scatter_reduce(0, ends.i, inverse, "amax")
        hidden = self.density_mlp((inverse / largest[ends.i])[:, None], mask=ends.mask)
        weights = self.density_lin(hidden).sigmoid() * self.weight_mlp(offset, mask=ends.mask)
        return self.edge_mlp(torch.cat([offset, x_j[:, :-1]], 1), ends.mask), weights


def _inverse_density(geometry: Geometry, bandwidth: float) -> Tensor:
    pos, densities = at_least_float32(geometry.pos.detach()), []
    with without_autocast(pos.device):
        for (clouds,) in dense_runs((pos, geometry.layout)):
            step = max(1, _MAX_DISTANCES // max(1, clouds.size(0) * clouds.size(1)))
            parts = [
                torch.cdist(rows, clouds, compute_mode="donot_use_mm_for_euclid_dist")
                .square_()
                .mul_(-0.5 / bandwidth**2)
                .exp_()
                .sum(2)
                for rows in clouds.split(step, 1)
            ]
            densities.append(torch.cat(parts, 1).flatten())
    return 1 / join_runs(densities, pos[:, 0])[:, None]
