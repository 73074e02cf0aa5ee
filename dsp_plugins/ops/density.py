"""The Gaussian kernel density at each point of a cloud, in time linear in the points."""

import math
from itertools import product

import torch
from torch import Tensor

from .execution import runs_eagerly_on_cpu
from .layout import Layout, dense_runs, join_runs
from .neighbours import search
from .precision import at_least_float32, without_autocast

_SMALL_CLOUD = 2048  # Up to this many points, summing over all pairs is the fastest way.
_VALUES_AT_ONCE = 1 << 22
_FEW_NEIGHBOURS = 64  # A point with fewer than this within reach sums over them directly.

# These lengths are in bandwidths. Each keeps the relative error near 1e-6.
_REACH = 6.0  # Points farther apart than this add nothing to each other's density.
_TILE = 12.0
_NODE_SPACING = 0.6
_NODE_MARGIN = 3.6


def gaussian_density(pos: Tensor, layout: Layout, bandwidth: float) -> Tensor:
    """For each point i, the sum of exp(−‖p_j − p_i‖² / (2 · bandwidth²)) over its cloud's points j.

    Positions get no gradient. A GPU, or a compiled graph, sums over all pairs to keep shapes fixed.
    """
    pos, densities = at_least_float32(pos.detach()), []
    with without_autocast(pos.device):
        for (clouds,) in dense_runs((pos, layout)):
            if clouds.size(1) > _SMALL_CLOUD and runs_eagerly_on_cpu(pos):
                densities += [_sum_nearby(cloud, bandwidth) for cloud in clouds]
            else:
                densities.append(_sum_all_pairs(clouds, bandwidth).flatten())
    return join_runs(densities, pos[:, 0])


def _sum_all_pairs(clouds: Tensor, bandwidth: float) -> Tensor:
    step = max(1, _VALUES_AT_ONCE // max(1, clouds.size(0) * clouds.size(1)))
    distances = (
        torch.cdist(rows, clouds, compute_mode="donot_use_mm_for_euclid_dist")
        for rows in clouds.split(step, 1)
    )
    return torch.cat([d.square_().mul_(-0.5 / bandwidth**2).exp_().sum(2) for d in distances], 1)


def _sum_nearby(pos: Tensor, bandwidth: float) -> Tensor:
    """Sums over the neighbours where a cloud is sparse, and through a grid where it is dense."""
    layout = Layout.of(pos)
    near = search(pos, layout, pos, layout, _FEW_NEIGHBOURS, _REACH * bandwidth)
    is_crowded = near.mask[:, -1]
    density = pos.new_empty(len(pos))
    for rows in (~is_crowded).nonzero()[:, 0].split(_VALUES_AT_ONCE // _FEW_NEIGHBOURS):
        squared = ((pos[near.index[rows]] - pos[rows, None]) / bandwidth).square().sum(2)
        density[rows] = (squared.where(near.mask[rows], math.inf) / -2).exp().sum(1)

    scaled = (pos.double() - pos.amin(0)) / bandwidth
    rows_in = _rows_by_tile(scaled)
    for tile in _rows_by_tile(scaled[is_crowded]):
        around = product(*((index - 1, index, index + 1) for index in tile))
        sources = scaled[torch.cat([rows_in[other] for other in around if other in rows_in])]
        rows = rows_in[tile][is_crowded[rows_in[tile]]]
        density[rows] = _sum_through_grid(sources, scaled[rows]).to(pos.dtype)
    return density


def _rows_by_tile(pos: Tensor) -> dict[tuple[int, ...], Tensor]:
    tiles = (pos / _TILE).long()
    order = torch.arange(len(pos))
    for axis in range(3):
        order = order[tiles[order, axis].argsort(stable=True)]
    tiles = tiles[order]
    is_first = torch.ones(len(pos), dtype=torch.bool)
    is_first[1:] = (tiles[1:] != tiles[:-1]).any(1)
    groups = order.tensor_split(is_first.nonzero()[1:, 0])
    return dict(zip(map(tuple, tiles[is_first].tolist()), groups, strict=False))


def _sum_through_grid(sources: Tensor, targets: Tensor) -> Tensor:
    """For each target p, the sum of exp(−‖p − q‖² / 2) over the sources q.

    That Gaussian is proportional to the integral of exp(−‖p − g‖²) · exp(−‖q − g‖²) over g, which
    a coarse grid of nodes g gives almost exactly. So the sources are spread onto the nodes, and the
    targets read them back. Both factors separate by axis, which makes each step a matrix product.
    """
    low, high = targets.amin(0), targets.amax(0)
    sources = sources[((sources > low - _REACH) & (sources < high + _REACH)).all(1)]
    nodes = [
        torch.arange(-_NODE_MARGIN, extent + _NODE_MARGIN, _NODE_SPACING, dtype=torch.float32)
        for extent in (high - low).tolist()
    ]

    def weights(points: Tensor) -> list[Tensor]:
        # The floor keeps products of weights from becoming subnormal, which is very slow.
        axes = zip((points - low).float().unbind(1), nodes, strict=True)
        return [(-(axis[:, None] - at).square()).clamp(min=-20).exp() for axis, at in axes]

    step = _VALUES_AT_ONCE // 4 // (len(nodes[1]) * len(nodes[2]))
    grid = sum(
        x.T @ (y[:, :, None] * z[:, None]).flatten(1)
        for x, y, z in map(weights, sources.split(step))
    )
    sums = [
        (y[:, None] @ (x @ grid).unflatten(1, (y.size(1), -1)) @ z[:, :, None]).flatten()
        for x, y, z in map(weights, targets.split(step))
    ]
    return torch.cat(sums) * (_NODE_SPACING * math.sqrt(2 / math.pi)) ** 3
