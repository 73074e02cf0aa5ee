"""Each layer against its plain form: when it finds its own neighbours, and on an ``edge_index``."""

from collections.abc import Iterator
from functools import partial

import torch

from dsp_plugins import nn
from dsp_plugins.ops import knn

from . import inputs, plain
from .timing import Case
from .work import forward, step


def plain_paconv(conv, x, pos):
    index = plain.nearest(pos, pos, conv.k).indices
    return plain.paconv(conv, x, index, plain.edge_geometry(conv.variant, pos, pos, index))


def plain_block(block, x, pos):
    index = plain.nearest(pos, pos, block.conv.k).indices
    geometry = plain.edge_geometry("dspoint", pos, pos, index)
    return plain.block(block, x, pos, plain.gamma(pos), index, geometry)


def plain_plug_in(layer, x, pos):
    return plain.plug_in(layer, plain_paconv(layer.conv, x, pos), x, pos, pos)


LAYERS = {
    "PAConv": (lambda: nn.PAConv(64, 64), plain_paconv),
    "PAConv, pointnet2": (lambda: nn.PAConv(64, 64, variant="pointnet2"), plain_paconv),
    "DualScaleBlock": (lambda: nn.DualScaleBlock(64), plain_block),
    "DualScaleConv": (
        lambda: nn.DualScaleConv(nn.PAConv(64, 64, variant="dgcnn"), 64, 64),
        plain_plug_in,
    ),
    "DPCTConv": (lambda: nn.DPCTConv(64), lambda conv, x, pos: plain.dpct(conv, x)),
}


def cases() -> Iterator[Case]:
    for name in LAYERS:
        for mode in (forward, step):
            yield Case(f"{name}, 4 × 900, {mode.__name__}", partial(compare, name, mode))
        by_edges = partial(compare, name, forward, by_edges=True)
        yield Case(f"{name}, 4 × 900, forward on an `edge_index`", by_edges)


def compare(name, mode, by_edges=False):
    (build, plain_form), dense = LAYERS[name], inputs.shapes(4, 900)
    (pos, batch), x = inputs.packed(dense), torch.randn(*dense.shape[:2], 64, device=dense.device)
    layer = build().to(inputs.DEVICE)
    k = getattr(getattr(layer, "conv", layer), "k", None)
    points = (pos, batch) if k else (batch,)
    graph = [knn(pos, k or 16, batch).edge_index()] if by_edges else []
    forms = {"ours": partial(layer, x.flatten(0, 1), *points, *graph)}
    if k or not by_edges:  # The plain DPCTConv takes no graph.
        forms["plain"] = partial(plain_form, layer, x, dense)
        forms["compiled"] = partial(torch.compile(plain_form), layer, x, dense)
    return {label: mode(layer, run) for label, run in forms.items()}
