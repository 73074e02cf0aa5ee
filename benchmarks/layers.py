"""Each layer by its fused path, against its plain form and its own ``edge_index`` path."""

from collections.abc import Iterator
from functools import partial

import torch

from dsp_plugins import nn
from dsp_plugins.ops import knn

from . import inputs, plain
from .networks import forward, step
from .timing import Case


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
    dense = inputs.shapes(4, 900)
    (pos, batch), x = inputs.packed(dense), torch.randn(4, 900, 64, device=inputs.DEVICE)
    for name, (build, plain_form) in LAYERS.items():
        layer = build().to(inputs.DEVICE)
        points = (batch,) if name == "DPCTConv" else (pos, batch)
        fused = partial(layer, x.flatten(0, 1), *points)
        for mode in (forward, step):
            peer = {"plain": mode(layer, partial(plain_form, layer, x, dense))}
            yield Case(f"{name}, 4 × 900, fused, {mode.__name__}", mode(layer, fused), peer)
        k = getattr(getattr(layer, "conv", layer), "k", None)
        by_edges = forward(layer, partial(fused, knn(pos, k or 16, batch).edge_index()))
        peer = {"plain": forward(layer, partial(plain_form, layer, x, dense))} if k else {}
        yield Case(f"{name}, 4 × 900, edge_index, forward", by_edges, peer)
