"""The backbone of DSPoint's classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from ...nn import DualScaleBlock
from ...nn.dense.linear import Linear
from ...nn.dense.norm import BatchNorm
from ...nn.limits import check_counts, check_widths
from ...ops import encoding_width
from ..component import Backbone, Level, one_each
from ..config import all_block_options, records_config


class DSPointBackbone(Backbone):
    """Dual-scale blocks on all of the points, which share one kNN graph (DSPoint §4.1).

    Its levels are the input and the normalised output of the last block.

    Args:
        in_channels: The width of the input, xyz included (default: 3).
        channels: The width of each block (default: (64, 64, 128)).
        resolutions: The number of voxels along each axis in each block (default: (8, 6, 4)).
        heads: The number of attention heads in each block (default: (1, 2, 4)).
        num_frequencies: The number of frequencies that encode a position (default: 10).
        block_options: Further arguments of every :class:`DualScaleBlock`, which lists them.

    Example:
        >>> levels = DSPointBackbone(local_op="kpconv")(None, torch.rand(100, 3))
        >>> levels[-1].x.shape
        torch.Size([100, 128])
    """

    @records_config
    def __init__(
        self,
        in_channels: int = 3,
        *,
        channels: Sequence[int] = (64, 64, 128),
        resolutions: Sequence[int] = (8, 6, 4),
        heads: Sequence[int] = (1, 2, 4),
        num_frequencies: int = 10,
        **block_options: Any,
    ) -> None:
        super().__init__(in_channels)
        check_widths(channels=channels)
        check_counts(num_frequencies=num_frequencies, smallest=0)
        self.level_channels = (in_channels, channels[-1])
        self.num_frequencies = num_frequencies
        self.lins, self.blocks = nn.ModuleList(), nn.ModuleList()
        previous = encoding_width(num_frequencies) + in_channels - 3
        for width, r, count in one_each(channels=channels, resolutions=resolutions, heads=heads):
            self.lins.append(Linear(previous, width))
            self.blocks.append(
                DualScaleBlock(
                    width,
                    resolution=r,
                    heads=count,
                    num_frequencies=num_frequencies,
                    **block_options,
                )
            )
            previous = width
        self.norm = BatchNorm(previous)
        self.layer_options = all_block_options(self.blocks[0], block_options, "num_frequencies")

    def encode(self, points: Level) -> list[Level]:
        x = torch.cat([points.geometry.encoding(self.num_frequencies), points.x], 1)
        for lin, block in zip(self.lins, self.blocks, strict=True):
            x = block(lin(x), points.geometry)
        return [points.with_features(self.norm(x))]
