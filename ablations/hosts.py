"""Hosts with a choice of block. The package's own backbones offer only the forms that suit them."""

from itertools import pairwise

from mmengine.registry import MODELS
from torch import nn
from torch_geometric.nn import MLP, EdgeConv

from dsp_plugins.models import Backbone, DualScalePyramid
from dsp_plugins.nn import DPCTConv, DualScaleConv


class DPCTAfterConv(nn.Module):
    """A DPCT layer in the form that the necks use, called like the convolutions around it."""

    def __init__(self, channels):
        super().__init__()
        self.dpct = DPCTConv(channels, channel_reduce="mean", identity_start=True)

    def forward(self, x, geometry):
        return self.dpct(x, sizes=geometry.layout.sizes)


@MODELS.register_module()
class FlatEdgeConvs(Backbone):
    """Three of PyG's ``EdgeConv`` on one graph. ``block`` goes with the last two."""

    def __init__(self, in_channels, block=None, width=64, k=12):
        super().__init__(in_channels)
        self.config, self.k = {"type": "FlatEdgeConvs", "block": block}, k
        self.level_channels = (in_channels, width, width, width)
        self.convs = nn.ModuleList(
            EdgeConv(MLP([2 * before, after], plain_last=False))
            for before, after in pairwise(self.level_channels)
        )
        self.after_convs = nn.ModuleDict()
        options = {
            "published": {},
            "metric": {"global_op": "metric", "global_options": {"cell_size": 0.4}},
        }
        for number in (1, 2):
            if block == "dpct":
                self.after_convs[str(number)] = DPCTAfterConv(width)
            elif block:
                self.convs[number] = DualScaleConv(
                    self.convs[number], width, width, **options[block]
                )

    def encode(self, points):
        geometry, x, levels = points.geometry, points.with_xyz(), []
        edge_index = geometry.neighbours(self.k).edge_index()
        for number, conv in enumerate(self.convs):
            if isinstance(conv, DualScaleConv):
                x = conv(x, geometry, edge_index=edge_index)
            else:
                x = conv(x, edge_index)
            if str(number) in self.after_convs:
                x = self.after_convs[str(number)](x, geometry)
            levels.append(points.with_features(x))
        return levels


@MODELS.register_module()
class PyramidWithPapersBlock(DualScalePyramid):
    """The pyramid with a block of either paper in place of its metric branch.

    Both blocks see all of a cloud, so a label depends on how the scan was cut into pieces.
    """

    def __init__(self, block, fusion=True, **options):
        super().__init__(global_branch=False, **options)
        for level, stage in enumerate(self.stages):
            first, width = stage.blocks[0], self.config["channels"][level]
            if block == "published" and level:
                first.conv = DualScaleConv(
                    first.conv, width, width, resolution=6, heads=2, fusion=fusion
                )
            if block == "dpct" and level > 1:  # Its time is quadratic in the cells.
                stage.blocks.append(DPCTAfterConv(width))
