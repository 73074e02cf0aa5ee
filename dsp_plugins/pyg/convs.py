"""PyG's point cloud convolutions, with the same parameters and results, faster on a CPU.

Each runs PyG's own message passing off the CPU, and whenever a hook or an override could tell.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch_geometric.nn as geometric
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.typing import PairOptTensor, PairTensor  # noqa: F401 (for propagate_type)
from torch_geometric.utils import add_self_loops, remove_self_loops

from ..ops import Edges, segment_max
from ..ops.fused.dispatch import is_observed, needs_messages
from ..ops.fused.linear import linear
from .fused_network import (
    Stage,
    max_of_steps,
    run_steps,
    split_first_linear,
    steps_of,
    suits_fused_forms,
)
from .operators import nearest_neighbours


class EdgeConv(geometric.EdgeConv):
    """PyG's ``EdgeConv``, with the same arguments."""

    def forward(self, x: Any, edge_index: Any) -> Tensor:
        source, target = _pair(x)
        if _may_fuse(self, geometric.EdgeConv, "max", source, target) and (
            edges := _by_centre(edge_index, [source], [target])
        ):
            return _edge_conv(self.nn, source, target, edges)
        # propagate_type: (x: PairTensor)
        return super().forward(x, edge_index)


class DynamicEdgeConv(geometric.DynamicEdgeConv):
    """PyG's ``DynamicEdgeConv``: an edge convolution on the nearest neighbours in feature space.

    Point i gets the maximum of ``nn(cat([x_i, x_j - x_i]))`` over its neighbours j, including i.

    Args:
        nn: Maps (E, 2 · in_channels) to (E, out_channels).
        k: The number of neighbours.
        aggr: How the edges are combined: ``"max"`` (the default), ``"mean"``, ``"add"`` or any
            other of PyG's aggregations.
        num_workers: Ignored. The search uses ``torch.get_num_threads()`` threads.
        kwargs: Further arguments of PyG's ``MessagePassing``.

    Example:
        >>> conv = DynamicEdgeConv(torch.nn.Linear(2 * 3, 64), k=20)
        >>> conv(torch.rand(100, 3)).shape
        torch.Size([100, 64])
    """

    def __init__(
        self, nn: Callable, k: int, aggr: str = "max", num_workers: int = 1, **kwargs: Any
    ) -> None:
        # PyG's own constructor refuses to run without pyg-lib or torch-cluster.
        geometric.MessagePassing.__init__(self, aggr=aggr, flow="source_to_target", **kwargs)
        self.nn, self.k, self.num_workers = nn, k, num_workers
        self.reset_parameters()

    def forward(self, x: Any, batch: Any = None) -> Tensor:
        """Takes (P, C) ``x`` and its sorted ``batch``, or (source, target) pairs of them."""
        source, target = _pair(x)
        if source.dim() != 2:
            raise ValueError("Static graphs not supported in DynamicEdgeConv")
        found = nearest_neighbours(source, target, self.k, *_pair(batch))
        if _may_fuse(self, geometric.DynamicEdgeConv, "max", source, target):
            return _edge_conv(self.nn, source, target, found.edges())
        # propagate_type: (x: PairTensor)
        return self.propagate(found.edge_index(), x=(source, target))


class PointNetConv(geometric.PointNetConv):
    """PyG's ``PointNetConv``, with the same arguments."""

    def forward(self, x: Any, pos: Any, edge_index: Any) -> Tensor:
        features, (source, target) = _pair(x)[0], _pair(pos)
        sources = [source] if features is None else [source, features]
        if not _may_fuse(self, geometric.PointNetConv, "max", *sources, target) or not (
            edges := _by_centre(edge_index, sources, [target], self.add_self_loops)
        ):
            # propagate_type: (x: PairOptTensor, pos: PairTensor)
            return super().forward(x, pos, edge_index)
        steps, messages = steps_of(self.local_nn), _edge_sum(edges, source, -target)
        if features is not None:
            lin, steps = split_first_linear(steps)
            if lin is None:
                messages = torch.cat([features.index_select(0, edges.neighbour), messages], 1)
            else:  # The features are multiplied once for each point, not once for each edge.
                on_features, on_offset = lin.weight.split([features.size(1), source.size(1)], 1)
                products = linear(features, on_features, lin.bias)
                messages = _edge_sum(edges, products, base=linear(messages, on_offset))
        out = max_of_steps(steps, messages, edges)
        return out if self.global_nn is None else self.global_nn(out)


class PointTransformerConv(geometric.PointTransformerConv):
    """PyG's ``PointTransformerConv``, with the same arguments."""

    def forward(self, x: Any, pos: Any, edge_index: Any) -> Tensor:
        (x_source, x_target), (source, target) = _pair(x), _pair(pos)
        sources, targets = [x_source, source], [x_target, target]
        if not _may_fuse(self, geometric.PointTransformerConv, "add", *sources, *targets) or not (
            edges := _by_centre(edge_index, sources, targets, self.add_self_loops)
        ):
            # propagate_type: (x: PairTensor, pos: PairTensor, alpha: PairTensor)
            return super().forward(x, pos, edge_index)
        from ..ops.kernels.cpu.edges import EdgeAttention  # A GPU needs no Numba.

        keys, queries, values = (
            run_steps(steps_of(lin), features)
            for lin, features in (
                (self.lin_src, x_source),
                (self.lin_dst, x_target),
                (self.lin, x_source),
            )
        )
        encoding = run_steps(steps_of(self.pos_nn), _edge_sum(edges, -source, target))
        logits = _edge_sum(edges, -keys, queries, encoding)
        logits = run_steps(steps_of(self.attn_nn), logits)
        shape = (len(edges.centre), values.size(1))
        per_edge = (each.expand(shape).to(values.dtype) for each in (logits, encoding))
        return EdgeAttention.apply(*per_edge, values, edges.neighbour, edges.ptr)


def _edge_conv(network: Callable, source: Tensor, target: Tensor, edges: Edges) -> Tensor:
    """Equals the maximum of ``network(cat([x_i, x_j - x_i], 1))`` over each centre's edges."""
    steps = steps_of(network)
    lin, rest = split_first_linear(steps)
    # A narrow input is cheap to gather, and differences of positions then keep their precision.
    if lin is None or source.size(1) < 16:
        pairs = [target.index_select(0, edges.centre), _edge_sum(edges, source, -target)]
        return max_of_steps(steps, torch.cat(pairs, 1), edges)
    # The first map is linear in x_i and x_j, so each point is multiplied once. Measuring from the
    # mean keeps a large common offset from costing precision.
    on_centre, on_difference = lin.weight.chunk(2, 1)
    origin = source.detach().mean(0)
    of_neighbour = linear(source - origin, on_difference)
    of_centre = linear(
        target - origin, on_centre - on_difference, F.linear(origin, on_centre, lin.bias)
    )
    if rest == [Stage()]:  # Nothing follows, so the centre's term can be added after the maximum.
        peak = segment_max(_edge_sum(edges, of_neighbour), edges)
        return peak + of_centre * (edges.ptr.diff() > 0)[:, None]
    return max_of_steps(rest, _edge_sum(edges, of_neighbour, of_centre), edges)


def _edge_sum(
    edges: Edges, source: Tensor, target: Tensor | None = None, base: Tensor | None = None
) -> Tensor:
    """Returns ``source_j + target_i + base`` for each edge from j to i."""
    from ..ops.kernels.cpu.edges import EdgeSum  # A GPU needs no Numba.

    width = source.size(1)
    target = None if target is None else target.expand(-1, width).to(source.dtype)
    base = None if base is None else base.expand(len(edges.centre), width).to(source.dtype)
    return EdgeSum.apply(source, target, base, edges.neighbour, edges.centre)


def _pair(value: Any) -> tuple[Any, Any]:
    return tuple(value) if isinstance(value, tuple | list) else (value, value)


def _may_fuse(conv: geometric.MessagePassing, original: type, aggr: str, *rows: object) -> bool:
    """Whether ``conv`` computes what the class ``original`` does with ``aggr``, unobserved."""
    return (
        suits_fused_forms(*rows)
        and conv.aggr in (aggr, aggr.replace("add", "sum"))
        and conv.flow == "source_to_target"
        and not conv.explain
        and not needs_messages(conv, original)
        and not any(is_observed(part) for part in conv.modules() if part is not conv)
    )


def _by_centre(
    edge_index: Any, sources: list[Tensor], targets: list[Tensor], self_loops: bool = False
) -> Edges | None:
    """Sorts the edges by their target. It returns ``None`` for a graph that PyG should handle.

    That is a sparse matrix, a graph with fewer than two edges, or one that PyG refuses, because
    it does not fit the rows of ``sources`` and ``targets``.
    """
    if not (isinstance(edge_index, Tensor) and edge_index.layout == torch.strided):
        return None
    if any(len(x) != len(side[0]) for side in (sources, targets) for x in side):
        return None
    num_sources, num_targets = len(sources[0]), len(targets[0])
    if edge_index.dtype != torch.long or edge_index.shape[:-1] != (2,) or edge_index.size(1) < 2:
        return None
    if self_loops:
        count = min(num_sources, num_targets)
        edge_index, _ = add_self_loops(remove_self_loops(edge_index)[0], num_nodes=count)
    neighbour, centre = edge_index
    if edge_index.min() < 0 or neighbour.max() >= num_sources or centre.max() >= num_targets:
        return None
    if (centre.diff() < 0).any():
        centre, order = centre.sort(stable=True)
        neighbour = neighbour[order]
    return Edges(neighbour, centre, F.pad(centre.bincount(minlength=num_targets).cumsum(0), (1, 0)))
