"""Convolutions that sum products of features and weights: DSPoint's eq. 3 and PointConv.

Summing over the k slots of each point is faster than scattering edges.
"""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..geometry import Points
from ..neighbours import Graph
from .edges import EdgeEnds
from .mlp import fused_linear_norm_relu, fused_mlp


def fused_dynamic_kernel_conv(
    conv: MessagePassing, source: Points, target: Points, graph: Graph
) -> Tensor:
    """Equals the sum of ``conv.kernel(conv.hidden(pos_j - pos_i)) * x_j`` over a point's edges."""
    ends = EdgeEnds.of(source, target, graph)
    hidden = fused_linear_norm_relu(conv.hidden, ends.offset(), ends.mask)
    messages = conv.kernel(hidden) * ends.x_j()
    if isinstance(graph, Tensor):
        return ends.aggregate(conv, messages)
    return graph.to_slots(messages).sum(1)


def fused_density_conv(
    conv: MessagePassing, source: Points, target: Points, graph: Graph
) -> Tensor:
    """Equals the sum of ``DensityConv.message`` over each point's edges.

    A sum of outer products is one matrix product, so the outer products never exist.
    """
    ends = EdgeEnds.of(source, target, graph)
    x_j, offset, mask = ends.x_j(), ends.offset(), ends.mask
    inverse_density = x_j[:, -1:].detach()
    if mask is not None:
        inverse_density = inverse_density.where(mask, torch.finfo(x_j.dtype).tiny)
    relative = conv.relative_to_largest(inverse_density, ends.i, len(target.x))
    scale = conv.density_lin(fused_mlp(conv.density_mlp, relative, mask=mask)).sigmoid()
    weights = scale * fused_mlp(conv.weight_mlp, offset, mask=mask)
    features = fused_linear_norm_relu(conv.edge_mlp, torch.cat([offset, x_j[:, :-1]], 1), mask)
    if isinstance(graph, Tensor):
        return ends.aggregate(conv, (features[:, :, None] * weights[:, None]).flatten(1))
    return (graph.to_slots(features).mT @ graph.to_slots(weights)).flatten(1)
