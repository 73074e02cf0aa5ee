"""The encoder's and the decoder's steps in :class:`DualScalePyramid`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...nn import LinearNormReLU
from ...nn.dense.linear import Linear
from ...nn.dense.norm import BatchNorm, norm_relu
from ...nn.layer import Layer
from ...ops import Geometry, GridCells, Neighbours
from ...ops.fused.dispatch import can_fuse, can_fuse_inference
from ...ops.fused.inference import fused_embedding, fused_residual_mlp, fused_upsample
from ...ops.gather import weighted_gather


class PyramidBlock(Layer):
    """A residual convolution followed by a residual MLP."""

    def __init__(self, conv: nn.Module, channels: int) -> None:
        super().__init__()
        self.conv = conv
        self.widen = LinearNormReLU(channels, 2 * channels)
        self.narrow = Linear(2 * channels, channels, bias=False)

    def forward(self, x: Tensor, geometry: Geometry) -> Tensor:
        update = self.conv(x, geometry)
        fusable = can_fuse(self.widen) and can_fuse(self.narrow)
        if fusable and can_fuse_inference(self.widen.norm, x, update):
            return fused_residual_mlp(self, x, update)
        x = x + update
        return x + self.narrow(self.widen(x))


class PyramidStage(Layer):
    """One level of the encoder: it embeds each cell's features and shape, and runs its blocks."""

    def __init__(self, in_channels: int, channels: int, convs: Sequence[nn.Module]) -> None:
        super().__init__()
        self.embed = LinearNormReLU(in_channels, channels)
        self.blocks = nn.ModuleList(PyramidBlock(conv, channels) for conv in convs)

    def forward(self, inputs: Sequence[Tensor], geometry: Geometry) -> Tensor:
        if can_fuse(self.embed) and can_fuse_inference(self.embed.norm, *inputs):
            x = fused_embedding(self.embed, inputs)
        else:
            x = self.embed(torch.cat(list(inputs), 1))
        for block in self.blocks:
            x = block(x, geometry)
        return x


class PyramidUpsample(Layer):
    """One level of the decoder: it adds each coarse cell's features to those of its children."""

    def __init__(self, coarse_channels: int, channels: int) -> None:
        super().__init__()
        self.lin = Linear(coarse_channels, channels, bias=False)
        self.norm = BatchNorm(channels)

    def forward(self, coarse: Tensor, skip: Tensor, cells: GridCells) -> Tensor:
        if can_fuse(self.lin) and can_fuse_inference(self.norm, coarse, skip):
            return fused_upsample(self, coarse, skip, cells)
        return norm_relu(self.norm, skip + cells.to_points(self.lin(coarse)))


def mean_of_nearest(x: Tensor, graph: Neighbours, count: int) -> Tensor:
    """Averages the rows of each point's first ``count`` neighbours, of which it is one itself."""
    is_real = graph.mask[:, :count, None].to(x.dtype)
    return weighted_gather(x, graph.index[:, :count], is_real / is_real.sum(1, keepdim=True))[:, 0]
