"""DSPoint's dual-scale block, in the split form of its classifier."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..ops import Geometry
from ..ops.blocks import in_blocks
from .co_attention import CoAttention
from .delegate import ConvWrapper
from .density_conv import DensityConv
from .dynamic_kernel_conv import DynamicKernelConv
from .edge_conv import EdgeMLPConv
from .fusion import HighFrequencyFusion
from .kpconv import KPConv
from .layer import Linear, read_points
from .mlp import LinearNormReLU
from .neighbour_conv import NeighbourConv
from .norm import BatchNorm
from .paconv import PAConv
from .point_attention import PointAttention
from .voxel_attention import VoxelAttention
from .voxel_conv import VoxelConv

LOCAL_OPS: dict[str, Callable[..., nn.Module]] = {
    "paconv": lambda width, **options: PAConv(width, width, **options),
    "mlp": lambda width: LinearNormReLU(width, width),
    "mlp_grouping": lambda width, k=8, **options: EdgeMLPConv(width, [width], k=k, **options),
    "kpconv": lambda width, **options: KPConv(width, width, **options),
    "pointconv": lambda width, **options: DensityConv(width, width, **options),
    "dynamic_kernel": DynamicKernelConv,
    "voxel_conv": VoxelConv,
}


class DualScaleBlock(ConvWrapper):
    r"""The dual-scale block of `DSPoint <https://arxiv.org/abs/2111.10332>`_ (§3.3).

    A quarter of the channels attend among voxels, and the rest go through a point convolution:

    .. math::
        x_0 &= x + \mathrm{Lin}(p), \quad f_g \,\|\, f_l = \mathrm{Lin}(\mathrm{BN}(x_0)) \\
        h_L &= f_l + \mathrm{PAConv}(\mathrm{BN}(f_l)) + \mathrm{Lin}(\gamma(\text{cell})) \\
        h_G &= \mathrm{VoxelAttention}(f_g) + \mathrm{Lin}(\gamma(p)) \\
        x_1 &= x_0 + \mathrm{Lin}(h_L \,\|\, h_G), \quad o = x_1 + \mathrm{FFN}(\mathrm{BN}(x_1))

    Args:
        k: Neighbours of each point in the local branch: by default 8, and 32 in KPConv's ball.
        resolution: Cells along each axis of the grid.
        heads: Attention heads. They must divide the global branch's channels.
        local_op: The local branch, as in Tables 2 and 3: a key of ``LOCAL_OPS``.
        local_options: Further arguments of that layer, such as KPConv's ``radius``.
        global_op: Attention among ``"voxel"`` cells or sampled ``"point"`` s (Table 2).
        local_fusion, global_fusion: Whether a branch gets its encoded position at the ``"back"``,
            at the ``"front"``, or ``"none"`` (Table 4).
        co_attention: Whether points and cells attend to each other before they join (eq. 2).
        trilinear: Devoxelize as the released code does, and not by a point's own cell.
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
        k: int | None = None,
        resolution: int = 8,
        heads: int = 1,
        local_op: str = "paconv",
        local_options: Mapping[str, Any] | None = None,
        global_op: str = "voxel",
        local_fusion: str = "back",
        global_fusion: str = "back",
        co_attention: bool = False,
        trilinear: bool = False,
        feed_forward: bool = True,
        num_frequencies: int = 10,
    ) -> None:
        super().__init__()
        if channels < 4:
            raise InputError(f"channels must be at least 4 to split 3:1, but it is {channels}.")
        check_choice("local_op", local_op, LOCAL_OPS)
        check_choice("global_op", global_op, ("voxel", "point"))
        check_choice("local_fusion", local_fusion, ("back", "front", "none"))
        check_choice("global_fusion", global_fusion, ("back", "front", "none"))
        self.channels = channels
        self.resolution = resolution
        self.fusion_places = (local_fusion, global_fusion)
        fine = 3 * (channels // 4)
        coarse = channels - fine
        self.widths = [coarse, fine]

        grid: dict[str, Any] = {"resolution": resolution, "trilinear": trilinear}
        graph = {} if k is None or local_op == "mlp" else {"k": k}
        options = {**(grid if local_op == "voxel_conv" else graph), **(local_options or {})}
        encoding = {"resolution": resolution, "num_frequencies": num_frequencies}

        self.pos_lin = Linear(3, channels)
        self.split_norm = BatchNorm(channels)
        self.split_lin = Linear(channels, channels)
        self.local_norm = BatchNorm(fine)
        self.conv = LOCAL_OPS[local_op](fine, **options)
        self.attention = (
            VoxelAttention(coarse, coarse, heads=heads, **grid)
            if global_op == "voxel"
            else PointAttention(coarse, heads=heads)
        )
        if local_fusion != "none":
            self.local_fusion = HighFrequencyFusion(fine, "cell", **encoding)
        if global_fusion != "none":
            self.global_fusion = HighFrequencyFusion(coarse, "point", **encoding)
        self.exchange = CoAttention(fine, coarse, resolution=resolution) if co_attention else None
        self.join_lin = Linear(channels, channels)
        self.feed_forward = FeedForward(channels) if feed_forward else None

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
        fine, coarse = self._fuse("front", fine.contiguous(), coarse, geometry)
        fine = fine + self._convolve(self.local_norm(fine), geometry, edge_index)
        fine, coarse = self._fuse("back", fine, self.attention(coarse, geometry), geometry)
        if self.exchange is not None:
            fine, coarse = self.exchange(fine, coarse, geometry)
        x = x + self.join_lin(torch.cat([fine, coarse], 1))
        return x if self.feed_forward is None else x + self.feed_forward(x)

    def _convolve(self, x: Tensor, geometry: Geometry, edge_index: Tensor | None) -> Tensor:
        if isinstance(self.conv, NeighbourConv):
            return self.conv(x, geometry, edge_index=edge_index)
        if edge_index is not None:
            raise InputError(f"The local branch, {type(self.conv).__name__}, takes no edge_index.")
        return self.conv(x, geometry) if isinstance(self.conv, VoxelConv) else self.conv(x)

    def _fuse(
        self, place: str, fine: Tensor, coarse: Tensor, geometry: Geometry
    ) -> tuple[Tensor, Tensor]:
        if self.fusion_places[0] == place:
            fine = self.local_fusion(fine, geometry)
        if self.fusion_places[1] == place:
            coarse = self.global_fusion(coarse, geometry)
        return fine, coarse

    def __repr__(self) -> str:
        conv = type(self.conv).__name__
        return f"DualScaleBlock({self.channels}, conv={conv}, resolution={self.resolution})"


class FeedForward(nn.Sequential):
    """Batch norm, then an MLP that is four times as wide inside."""

    def __init__(self, channels: int) -> None:
        hidden = 4 * channels
        super().__init__(
            BatchNorm(channels), Linear(channels, hidden), nn.GELU(), Linear(hidden, channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        norm, widen, activate, narrow = self
        return in_blocks(lambda rows: narrow(activate(widen(rows))), 4 * x.size(1), norm(x))
