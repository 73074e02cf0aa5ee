"""Convolutions in which each edge mixes a bank of matrices in its own way: PAConv and KPConv."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.nn import MessagePassing

from ..gather import mix_rows, weighted_gather
from ..geometry import Points
from ..neighbours import Graph
from .chunks import in_chunks
from .edges import EdgeEnds
from .linear import linear
from .mlp import fused_mlp, max_of_activations, mixes_rows
from .norm import fused_batch_norm


def fused_paconv(conv: MessagePassing, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the aggregate of ``PAConv.message`` over each point's edges.

    The kernel input e_ij is a term in j minus a term in i, so it need not exist for each edge.
    """
    ends = EdgeEnds.of(source, target, graph)
    if isinstance(graph, Tensor) or conv.aggr == "max":
        return _paconv_edge_by_edge(conv, ends)

    edge_geometry = source.geometry.shared(
        ("paconv", conv.variant, conv.k, conv.radius),
        lambda: conv.edge_geometry(ends.pos_i(), ends.pos_j()),
        target.geometry,
    )
    scores = graph.to_slots(_scores(conv, edge_geometry, ends.mask))
    # The centre joins as one more neighbour, whose score is minus the sum of the others.
    if conv.variant == "dspoint":
        terms = torch.cat([2 * source.x, target.x])
    else:
        terms = torch.cat([source.x.repeat(1, 2), F.pad(target.x, (0, conv.in_channels))])
    centre = torch.arange(len(source.x), len(terms), device=terms.device)
    index = torch.cat([graph.index, centre[:, None]], 1)
    scores = torch.cat([scores, -scores.sum(1, keepdim=True)], 1)
    return gather_then_multiply(terms, conv.bank, index, scores)


def fused_kpconv(conv: MessagePassing, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the sum of ``KPConv.message`` over each point's edges."""
    ends = EdgeEnds.of(source, target, graph)
    influence = conv.influence(ends.offset())
    if isinstance(graph, Tensor):
        return ends.aggregate(conv, multiply_then_gather(influence, (source.x, conv.bank, ends.j)))
    return gather_then_multiply(source.x, conv.bank, graph.index, graph.to_slots(influence))


def multiply_then_gather(scores: Tensor, *terms: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    """Equals the sum of ``einsum("em,ec,mcd->ed", scores, x[row], bank)`` over the terms.

    Each term is ``(x, bank, row)``. The bank multiplies each point once, and not each edge.
    """
    tables = [
        linear(x, bank.mT.flatten(0, 1)).unflatten(1, (len(bank), -1)) for x, bank, _ in terms
    ]
    return mix_rows(tables, [row for _, _, row in terms], scores)


def gather_then_multiply(x: Tensor, bank: Tensor, index: Tensor, scores: Tensor) -> Tensor:
    """Equals ``einsum("qkm,qkc,mcd->qd", scores, x[index], bank)``.

    The sum over the k neighbours comes first, so the bank multiplies each centre once.
    """
    weight = bank.flatten(0, 1).T.contiguous()

    def convolve(index: Tensor, scores: Tensor) -> Tensor:
        return linear(weighted_gather(x, index, scores).flatten(1), weight)

    return in_chunks(convolve, weight.size(1), index, scores)


def _paconv_edge_by_edge(conv: MessagePassing, ends: EdgeEnds) -> Tensor:
    # e_ij @ bank = x_j @ neighbour_bank − x_i @ centre_bank
    if conv.variant == "dspoint":
        neighbour_bank, centre_bank = 2 * conv.bank, conv.bank
    else:
        centre_bank, on_neighbour = conv.bank.chunk(2, 1)
        neighbour_bank = centre_bank + on_neighbour
    messages = multiply_then_gather(
        _scores(conv, conv.edge_geometry(ends.pos_i(), ends.pos_j()), ends.mask),
        (ends.source.x, neighbour_bank, ends.j),
        (-ends.target.x, centre_bank, ends.i),
    )
    if conv.aggr == "max":
        messages = fused_batch_norm(conv.norm, messages, ends.mask, relu=True)
    if ends.segments is None:
        return ends.aggregate(conv, messages)
    return max_of_activations(messages, ends.segments, ends.mask)


def _scores(conv: MessagePassing, edge_geometry: Tensor, mask: Tensor | None) -> Tensor:
    """Equals ``conv.score_lin(conv.score_mlp(edge_geometry)).softmax(1)``."""

    def score(rows: Tensor, mask: Tensor | None = None) -> Tensor:
        logits = conv.score_lin(fused_mlp(conv.score_mlp, rows, mask=mask))
        # A CPU cannot vectorise a softmax along rows this short, so it runs down the columns.
        return logits.T.contiguous().softmax(0).T if logits.is_cpu else logits.softmax(1)

    if mixes_rows(conv.score_mlp):
        return score(edge_geometry, mask)
    return in_chunks(score, edge_geometry.size(1), edge_geometry)
