"""Every message passing layer, eight channels wide, behind one call."""

from dsp_plugins import nn
from dsp_plugins.ops import knn

LAYERS = {
    "paconv": lambda: nn.PAConv(8, 8, k=16),
    "paconv-dgcnn": lambda: nn.PAConv(8, 8, variant="dgcnn", k=16),
    "paconv-pointnet2": lambda: nn.PAConv(8, 8, variant="pointnet2", k=16),
    "set-conv": lambda: nn.SetConv(8, (6, 8), k=16),
    "edge-conv": lambda: nn.EdgeMLPConv(8, (8,), k=16),
    "edge-conv-wide": lambda: nn.EdgeMLPConv(8, (16, 8), k=16, anchor="neighbour"),
    "kpconv": lambda: nn.KPConv(8, 8, k=16, radius=4.0),
    "pointconv": lambda: nn.DensityConv(8, 8, k=16, bandwidth=0.4),
    "dynamic-kernel": lambda: nn.DynamicKernelConv(8, k=16),
    "light-edge": lambda: nn.LightEdgeConv(8, 8, k=16, cell_size=(0.5, 0.5, 0.2)),
    "block-metric": lambda: nn.DualScaleBlock(8, k=16, local_op="light_edge", global_op="metric"),
    "block-extras": lambda: nn.DualScaleBlock(
        8, k=16, global_op="point", co_attention=True, resolution=2
    ),
    "plug-in": lambda: nn.DualScaleConv(nn.PAConv(8, 8, k=16), 8, 8, resolution=4),
    "block": lambda: nn.DualScaleBlock(8, k=16, resolution=4),
    "dpct": lambda: nn.DPCTConv(8, heads=2),
}


def call(layer, x, pos, batch=None, edge_index=None, **options):
    if isinstance(layer, nn.DPCTConv):
        return layer(x, batch, edge_index, **options)
    return layer(x, pos, batch, edge_index, **options)


def own_graph(layer, pos, batch):
    """The graph that the fused path works on."""
    k = len(pos) if isinstance(layer, nn.DPCTConv) else 16
    return knn(pos, k, batch).edge_index()
