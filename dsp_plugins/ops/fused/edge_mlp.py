"""Convolutions that take the maximum of an MLP over each point's edges: SetConv and EdgeConv."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..geometry import Points
from ..neighbours import Graph, Neighbours
from .chunks import in_chunks
from .edges import EdgeEnds
from .linear import linear
from .mlp import folded_weights, fused_mlp, mixes_rows


def fused_set_conv(conv: MessagePassing, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the maximum of ``conv.mlp(cat([x_j, pos_j - pos_i], 1))`` over each point's edges."""
    if not conv.in_channels:
        return _max_of_mlp(conv, source, target, graph, EdgeEnds.offset)
    weight, bias = folded_weights(conv.mlp.layers[0])
    first_layer = SplitLinear(linear(source.x, weight[:, :-3], bias), offset_weight=weight[:, -3:])
    return _max_of_mlp(conv, source, target, graph, first_layer)


def fused_edge_conv(conv: MessagePassing, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the maximum of ``conv.mlp(conv.edge_input(x_i, x_j))`` over each point's edges."""
    first = conv.mlp.layers[0]
    # A narrow input is cheaper to gather, and differences of positions then keep their precision.
    if first.lin.in_features <= first.lin.out_features:
        return _max_of_mlp(
            conv, source, target, graph, lambda ends: conv.edge_input(ends.x_i(), ends.x_j())
        )
    weight, bias = folded_weights(first)
    on_difference, on_anchor = weight.chunk(2, 1)
    if conv.anchor == "centre":
        on_j, on_i = on_difference, on_anchor - on_difference
    else:
        on_j, on_i = on_difference + on_anchor, -on_difference
    first_layer = SplitLinear(linear(source.x, on_j, bias), centre_term=linear(target.x, on_i))
    return _max_of_mlp(conv, source, target, graph, first_layer)


@dataclass(frozen=True)
class SplitLinear:
    """A linear map of an edge's input, split into terms that are computed once for each point.

    On edge (i, j) it is ``neighbour_term[j] + centre_term[i] + (pos_j - pos_i) @ offset_weight.T``.
    """

    neighbour_term: Tensor
    centre_term: Tensor | None = None
    offset_weight: Tensor | None = None

    def __call__(self, ends: EdgeEnds) -> Tensor:
        out = self.neighbour_term.index_select(0, ends.j)
        if self.centre_term is not None:
            out.add_(self.centre_term.index_select(0, ends.i))
        if self.offset_weight is None:
            return out
        # linear() has a faster gradient, and keeps oneDNN from compiling for each bfloat16 shape.
        if out.dtype == torch.bfloat16 or torch.is_grad_enabled():
            return out.add_(linear(ends.offset(), self.offset_weight))
        return out.addmm_(ends.offset().to(out.dtype), self.offset_weight.T.to(out.dtype))


def _max_of_mlp(
    conv: MessagePassing,
    source: Points,
    target: Points,
    graph: Graph,
    on_edges: Callable[[EdgeEnds], Tensor],
) -> Tensor:
    """``on_edges`` gives the MLP's input or, if it is a :class:`SplitLinear`, its first product."""
    multiplied = isinstance(on_edges, SplitLinear)
    if isinstance(graph, Tensor):
        ends = EdgeEnds.of(source, target, graph)
        return ends.aggregate(conv, fused_mlp(conv.mlp, on_edges(ends), multiplied=multiplied))

    def pool(centres: Tensor, index: Tensor, mask: Tensor) -> Tensor:
        edges = Neighbours(index, mask, graph.is_full).edges()
        ends = EdgeEnds(source, target, edges.neighbour, centres[edges.centre], edges)
        return fused_mlp(conv.mlp, on_edges(ends), edges, edges.mask, multiplied=multiplied)

    rows = (torch.arange(len(target.x), device=target.x.device), graph.index, graph.mask)
    if mixes_rows(conv.mlp):
        return pool(*rows)
    return in_chunks(pool, conv.k * conv.out_channels // 4 + 1, *rows)
