"""Convolutions in which each edge mixes a bank of matrices in its own way: PAConv and KPConv."""

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..gather import mix_rows, weighted_gather
from ..geometry import Points
from ..neighbours import Graph
from ..pooling import segment_max
from .chunks import in_chunks
from .edges import EdgeEnds
from .linear import linear
from .mlp import max_of_activations, shifted_relu
from .norm import fixed_map, folds, fused_batch_norm
from .score_net import fused_scores


def fused_paconv(conv: MessagePassing, source: Points, target: Points, graph: Graph) -> Tensor:
    """Equals the aggregate of ``PAConv.message`` over each point's edges.

    The kernel input e_ij is a term in j minus a term in i, so it need not exist for each edge.
    """
    ends = EdgeEnds.of(source, target, graph)
    if isinstance(graph, Tensor) or conv.aggr == "max":
        return _paconv_edge_by_edge(conv, ends)

    scores = graph.to_slots(fused_scores(conv, ends))
    # The centre acts as one more neighbour, whose score is minus the sum of the others.
    centre = torch.arange(len(target.x), device=target.x.device)[:, None]
    centre_score = -scores.sum(1, keepdim=True)
    if conv.variant == "dspoint":  # Both terms have the same bank.
        index = torch.cat([graph.index, centre + len(source.x)], 1)
        terms, scores = torch.cat([2 * source.x, target.x]), torch.cat([scores, centre_score], 1)
        return gather_then_multiply(terms, conv.bank, index, scores)
    neighbour_bank, centre_bank = _split_bank(conv)
    out = gather_then_multiply(source.x, neighbour_bank, graph.index, scores)
    return out + gather_then_multiply(target.x, centre_bank, centre, centre_score)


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


def _split_bank(conv: MessagePassing) -> tuple[Tensor, Tensor]:
    """The two banks for which e_ij @ bank = x_j @ neighbour_bank − x_i @ centre_bank."""
    if conv.variant == "dspoint":
        return 2 * conv.bank, conv.bank
    centre_bank, on_neighbour = conv.bank.chunk(2, 1)
    return centre_bank + on_neighbour, centre_bank


def _paconv_edge_by_edge(conv: MessagePassing, ends: EdgeEnds) -> Tensor:
    neighbour_bank, centre_bank = _split_bank(conv)
    scores, source_x, target_x = fused_scores(conv, ends), ends.source.x, -ends.target.x
    if conv.aggr == "max" and ends.segments and ends.mask is None and folds(conv.norm):
        # The norm's scale joins the banks. Its shift and the ReLU commute with the maximum.
        scale, shift = fixed_map(conv.norm)
        terms = (source_x, neighbour_bank * scale, ends.j), (target_x, centre_bank * scale, ends.i)
        peak = segment_max(multiply_then_gather(scores, *terms), ends.segments)
        return shifted_relu(peak, shift, ends.segments)
    messages = multiply_then_gather(
        scores, (source_x, neighbour_bank, ends.j), (target_x, centre_bank, ends.i)
    )
    if conv.aggr == "max":
        messages = fused_batch_norm(conv.norm, messages, ends.mask, relu=True)
    if ends.segments is None:
        return ends.aggregate(conv, messages)
    return max_of_activations(messages, ends.segments, ends.mask)
