"""PAConv's scores: the softmax of a narrow MLP on the geometry of each edge."""

from collections.abc import Callable

from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..encoding import high_frequency_encoding
from .chunks import in_chunks
from .dispatch import can_fuse_inference
from .edges import EdgeEnds
from .elementwise import LONGEST_SHORT_ROW, softmax
from .linear import linear
from .mlp import folded_weights, fused_mlp, mixes_rows


def fused_scores(conv: MessagePassing, ends: EdgeEnds) -> Tensor:
    """Equals ``conv.score_lin(conv.score_mlp(conv.edge_geometry(pos_i, pos_j))).softmax(1)``."""
    layers, pos = conv.score_mlp.layers, ends.source.geometry.pos
    if len(layers) > 0 and conv.num_kernels <= LONGEST_SHORT_ROW:
        query = ends.target.geometry.pos
        if all(can_fuse_inference(layer.norm, pos, query) for layer in layers):
            return _scores_in_one_pass(conv, ends)

    def score(rows: Tensor, mask: Tensor | None = None) -> Tensor:
        return softmax(conv.score_lin(fused_mlp(conv.score_mlp, rows, mask=mask)))

    edge_geometry = _edge_geometry(conv, ends)
    if mixes_rows(conv.score_mlp):
        return score(edge_geometry, ends.mask)
    return in_chunks(score, edge_geometry.size(1), edge_geometry)


def _scores_in_one_pass(conv: MessagePassing, ends: EdgeEnds) -> Tensor:
    from ..kernels.cpu.dense import softmax_of_mlp  # A GPU needs no Numba.

    maps = [
        *map(folded_weights, conv.score_mlp.layers),
        (conv.score_lin.weight, conv.score_lin.bias),
    ]
    if conv.variant != "dspoint":
        return softmax_of_mlp(_edge_geometry(conv, ends), maps)
    # γ(d ‖ p_j) has the columns of γ(d) and of γ(p_j), and the latter are the same for each point.
    weight, bias = maps[0]
    on_offset, on_point = (half.flatten(1) for half in weight.unflatten(1, (-1, 2, 3)).unbind(2))
    frequencies = on_offset.size(1) // 6
    maps[0] = on_offset, linear(ends.source.geometry.encoding(frequencies), on_point, bias)

    def encode() -> Tensor:
        return high_frequency_encoding(ends.offset(), frequencies)

    return softmax_of_mlp(_shared(conv, ends, "offsets", encode), maps, ends.j)


def _edge_geometry(conv: MessagePassing, ends: EdgeEnds) -> Tensor:
    return _shared(conv, ends, "edges", lambda: conv.edge_geometry(ends.pos_i(), ends.pos_j()))


def _shared(
    conv: MessagePassing, ends: EdgeEnds, what: str, derive: Callable[[], Tensor]
) -> Tensor:
    """Layers that search the same points in the same way compute ``derive()`` only once."""
    if ends.segments is None:
        return derive()
    key = ("paconv", what, conv.variant, conv.k, conv.radius)
    return ends.source.geometry.shared(key, derive, ends.target.geometry)
