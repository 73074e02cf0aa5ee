"""``LightEdgeConv`` without a tensor of messages."""

from typing import Any

import torch
from torch import Tensor

from .. import kernels
from ..execution import constant
from ..geometry import Points
from ..neighbours import Graph, Neighbours
from ..precision import at_least_float32, without_autocast
from .edges import EdgeEnds
from .norm import fixed_map


def fused_light_edge_conv(conv: Any, points: Points, graph: Any) -> Tensor:
    """Equals ``conv.convolve(points, points, graph)`` in inference, on the result of a search."""
    from ..kernels.cpu.dense import affine  # A GPU needs no Numba.
    from ..kernels.cpu.scenes.maximum import scaled_max_difference

    scale, shift = fixed_map(conv.norm)
    y = affine([points.x], conv.lin.weight.T, torch.zeros_like(shift))
    neighbourhoods = graph.index, graph.mask, points.geometry.pos
    return scaled_max_difference(y, *neighbourhoods, _offset_weight(conv), scale, shift)


def fused_light_edge_messages(conv: Any, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the maximum of ``conv.message`` over each target's edges.

    A target's own features are the same on all of its edges, so they are subtracted afterwards.
    """
    pos, query = source.geometry.pos, target.geometry.pos
    moves_points = torch.is_grad_enabled() and (pos.requires_grad or query.requires_grad)
    if not isinstance(graph, Neighbours) or moves_points or not len(pos):
        edges = EdgeEnds.of(
            source, target, graph.edge_index() if isinstance(graph, Neighbours) else graph
        )
        messages = conv.message(edges.x_i(), edges.x_j(), edges.pos_i(), edges.pos_j())
        return edges.aggregate(conv, messages)
    with without_autocast(pos.device):
        gather_max = kernels.select(None, pos).gather_max
        term = pos, query, _offset_weight(conv)
        out = gather_max(at_least_float32(source.x), graph.index, graph.mask, term) - target.x
    # Within one point set, every point is its own neighbour.
    return out if target is source else out * graph.mask[:, :1]


def _offset_weight(conv: Any) -> Tensor:
    """The (3, C) matrix that takes an offset in metres to its term of a message."""
    weight = conv.pos_lin.weight
    return weight.T / constant(conv.cell_size, weight.device, weight.dtype)[:, None]
