"""DSPoint's dual-scale block, in the split form of its classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..ops import Geometry
from .delegate import ConvWrapper
from .fusion import HighFrequencyFusion
from .layer import read_points
from .norm import BatchNorm
from .paconv import PAConv
from .voxel_attention import VoxelAttention


class DualScaleBlock(ConvWrapper):
    r"""The dual-scale block of `DSPoint <https://arxiv.org/abs/2111.10332>`_ (§3.3).

    A quarter of the channels attend among voxels, and the rest go through a point convolution:

    .. math::
        x_0 &= x + \mathrm{Lin}(p), \quad f_g \,\|\, f_l = \mathrm{Lin}(\mathrm{BN}(x_0)) \\
        h_L &= f_l + \mathrm{PAConv}(\mathrm{BN}(f_l)) + \mathrm{Lin}(\gamma(\text{cell})) \\
        h_G &= \mathrm{VoxelAttention}(f_g) + \mathrm{Lin}(\gamma(p)) \\
        x_1 &= x_0 + \mathrm{Lin}(h_L \,\|\, h_G), \quad o = x_1 + \mathrm{FFN}(\mathrm{BN}(x_1))

    Args:
        k: Neighbours of each point in the local branch.
        resolution: Cells along each axis of the global branch's grid.
        heads: Attention heads. They must divide the global branch's channels.
        feed_forward: Whether to end with the FFN, which the released code has and the paper not.
        num_frequencies: L in eq. 5.

    Shapes:
        ``x`` (P, channels), ``pos`` (P, 3) or a :class:`Geometry`, sorted ``batch`` (P,) or
        ``sizes``, and optionally the local branch's ``edge_index`` (2, E) → (P, channels).
    """

    def __init__(
        self,
        channels: int,
        *,
        k: int = 8,
        resolution: int = 8,
        heads: int = 1,
        feed_forward: bool = True,
        num_frequencies: int = 10,
    ) -> None:
        super().__init__()
        if channels < 4:
            raise InputError(f"channels must be at least 4 to split 3:1, but it is {channels}.")
        self.channels = channels
        self.resolution = resolution
        local_width = 3 * (channels // 4)
        global_width = channels - local_width
        self.widths = [global_width, local_width]

        self.pos_lin = nn.Linear(3, channels)
        self.split_norm = BatchNorm(channels)
        self.split_lin = nn.Linear(channels, channels)
        self.local_norm = BatchNorm(local_width)
        self.conv = PAConv(local_width, local_width, k=k)
        self.attention = VoxelAttention(
            global_width, global_width, resolution=resolution, heads=heads
        )
        self.local_fusion = HighFrequencyFusion(
            local_width, "cell", resolution=resolution, num_frequencies=num_frequencies
        )
        self.global_fusion = HighFrequencyFusion(
            global_width, "point", num_frequencies=num_frequencies
        )
        self.join_lin = nn.Linear(channels, channels)
        self.feed_forward = _feed_forward(channels) if feed_forward else None

    def forward(
        self,
        x: Tensor,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        edge_index: Tensor | None = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> Tensor:
        if isinstance(pos, tuple):
            raise InputError("DualScaleBlock keeps its points. To downsample, use DualScaleConv.")
        (geometry, x), _ = read_points(self.channels, x, pos, batch, sizes)
        x = x + self.pos_lin(geometry.pos)
        coarse, fine = self.split_lin(self.split_norm(x)).split(self.widths, 1)
        fine = fine.contiguous()
        fine = fine + self.conv(self.local_norm(fine), geometry, edge_index=edge_index)
        coarse = self.attention(coarse, geometry)
        fine, coarse = self.local_fusion(fine, geometry), self.global_fusion(coarse, geometry)
        x = x + self.join_lin(torch.cat([fine, coarse], 1))
        return x if self.feed_forward is None else x + self.feed_forward(x)

    def __repr__(self) -> str:
        return f"DualScaleBlock({self.channels}, conv={self.conv}, resolution={self.resolution})"


def _feed_forward(channels: int) -> nn.Module:
    return nn.Sequential(
        BatchNorm(channels),
        nn.Linear(channels, 4 * channels),
        nn.GELU(),
        nn.Linear(4 * channels, channels),
    )
