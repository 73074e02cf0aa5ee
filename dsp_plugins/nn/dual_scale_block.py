"""DSPoint's dual-scale block, in the split form of its classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from ..errors import InputError, check_choice
from ..ops import Geometry
from .branches.co_attention import CoAttention
from .branches.fusion import HighFrequencyFusion
from .conv_wrapper import ConvWrapper
from .dense.linear import Linear
from .dense.mlp import FeedForward
from .dense.norm import BatchNorm, norm_linear
from .inputs import source_and_target
from .limits import check_counts
from .operators import GLOBAL_OPS, LOCAL_OPS, form_defaults


class DualScaleBlock(ConvWrapper):
    r"""The dual-scale block of `DSPoint <https://arxiv.org/abs/2111.10332>`_ (§3.3).

    Three quarters of the channels go through a point convolution, and the rest attend among voxels:

    .. math::
        x_0 &= x + \mathrm{Lin}(p) \\
        f_g \,\|\, f_l &= \mathrm{Lin}(\mathrm{BN}(x_0)) \\
        h_L &= f_l + \mathrm{PAConv}(\mathrm{BN}(f_l)) + \mathrm{Lin}(\gamma(c)) \\
        h_G &= \mathrm{VoxelAttention}(f_g) + \mathrm{Lin}(\gamma(p)) \\
        x_1 &= x_0 + \mathrm{Lin}(h_L \,\|\, h_G) \\
        o &= x_1 + \mathrm{Lin}(\mathrm{GELU}(\mathrm{Lin}(\mathrm{BN}(x_1))))

    Here p is a point's position, c is the centroid of the points in its voxel, and γ is
    :func:`high_frequency_encoding`. Lin is a linear map, BN is batch norm, and ‖ joins channels.

    For scenes in metres, ``global_op="metric"`` takes :class:`MetricAttention` as the global
    branch, and leaves out the absolute coordinates: Lin(p) and, by default, both encodings.

    Args:
        channels: The width of the input and of the output, at least 4.
        k: The number of neighbours in the local branch (default: 8, or 32 for ``"kpconv"``).
        resolution: The number of voxels along each axis, at most 64 (default: 8).
        heads: The number of attention heads. It must divide the width of f_g, except in the metric
            form (default: 1, or 4 in the metric form).
        local_op: The local operator of Tables 2 and 3: ``"paconv"``, ``"mlp"``, ``"mlp_grouping"``,
            ``"kpconv"``, ``"pointconv"``, ``"dynamic_kernel"`` or ``"voxel_conv"``; or
            ``"light_edge"`` (default: "paconv").
        local_options: Further arguments of that layer: :class:`PAConv`, :class:`LinearNormReLU`,
            :class:`EdgeMLPConv`, :class:`KPConv`, :class:`DensityConv`, :class:`DynamicKernelConv`,
            :class:`VoxelConv` or :class:`LightEdgeConv` (default: none).
        global_op: The global branch of Table 2: ``"voxel"`` for :class:`VoxelAttention`, or
            ``"point"`` for :class:`PointAttention`; or ``"metric"`` (default: "voxel").
        global_options: Further arguments of that layer (default: none).
        local_fusion: Where Lin(γ(c)) is added (Table 4): at the ``"back"`` of the local branch, at
            its ``"front"``, or ``"none"`` (default: "back", or "none" in the metric form).
        global_fusion: The same for Lin(γ(p)) and the global branch, with the same default.
        co_attention: Whether h_L and h_G pass through :class:`CoAttention` before they are joined
            (default: False).
        trilinear: Whether a point reads the eight voxels around it, as in the released code, and
            not only its own (default: False).
        feed_forward: Whether to add the last line, which is in the released code but not in the
            paper (default: True).
        num_frequencies: The number of frequencies in γ (default: 10).
        identity_start: Whether the three linear maps that add to x start at zero. The block then
            returns its input until it is trained, so it can join a trained model (default: False).

    Shapes:
        - Input: ``x`` (P, channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally the local
          branch's ``edge_index`` (2, E). The list ``sizes``, of each cloud, may replace ``batch``.
          A :class:`Geometry` may replace both ``pos`` and ``batch``.
        - Output: (P, channels).

    Example:
        >>> x, pos = torch.randn(100, 16), torch.rand(100, 3)
        >>> DualScaleBlock(16)(x, pos).shape
        torch.Size([100, 16])
        >>> torch.equal(DualScaleBlock(16, identity_start=True)(x, pos), x)
        True
    """

    def __init__(
        self,
        channels: int,
        *,
        k: int | None = None,
        resolution: int = 8,
        heads: int | None = None,
        local_op: str = "paconv",
        local_options: Mapping[str, Any] | None = None,
        global_op: str = "voxel",
        global_options: Mapping[str, Any] | None = None,
        local_fusion: str | None = None,
        global_fusion: str | None = None,
        co_attention: bool = False,
        trilinear: bool = False,
        feed_forward: bool = True,
        num_frequencies: int = 10,
        identity_start: bool = False,
    ) -> None:
        super().__init__()
        check_counts(channels=channels, resolution=resolution)
        if channels < 4:
            raise InputError(f"channels must be at least 4 to split 3:1, but it is {channels}.")
        check_choice("local_op", local_op, LOCAL_OPS)
        check_choice("global_op", global_op, GLOBAL_OPS)
        defaults = form_defaults(global_op)
        local_fusion = defaults["local_fusion"] if local_fusion is None else local_fusion
        global_fusion = defaults["global_fusion"] if global_fusion is None else global_fusion
        check_choice("local_fusion", local_fusion, ("back", "front", "none"))
        check_choice("global_fusion", global_fusion, ("back", "front", "none"))
        self.channels = channels
        self.resolution = resolution
        self.fusion_places = (local_fusion, global_fusion)
        self.identity_start = identity_start
        c_l = 3 * (channels // 4)
        c_g = channels - c_l
        self.widths = [c_g, c_l]
        grid = {"resolution": resolution, "trilinear": trilinear}
        encoding = {"resolution": resolution, "num_frequencies": num_frequencies}

        self.pos_lin = None if global_op == "metric" else Linear(3, channels)
        self.split_norm = BatchNorm(channels)
        self.split_lin = Linear(channels, channels)
        self.local_norm = BatchNorm(c_l)
        self.conv = LOCAL_OPS[local_op].build(c_l, c_l, local_options, k=k, **grid)
        self.attention = GLOBAL_OPS[global_op].build(c_g, c_g, global_options, heads=heads, **grid)
        if local_fusion != "none":
            self.local_fusion = HighFrequencyFusion(c_l, "cell", **encoding)
        if global_fusion != "none":
            self.global_fusion = HighFrequencyFusion(c_g, "point", **encoding)
        self.exchange = CoAttention(c_l, c_g, resolution=resolution) if co_attention else None
        self.join_lin = Linear(channels, channels)
        self.feed_forward = FeedForward(channels) if feed_forward else None
        if identity_start:
            self._zero_the_residual_terms()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.identity_start:
            self._zero_the_residual_terms()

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
        (geometry, x), _ = source_and_target(self.channels, x, pos, batch, sizes)

        x_0 = x if self.pos_lin is None else x + self.pos_lin(geometry.pos)
        f_g, f_l = norm_linear(self.split_norm, self.split_lin, x_0).split(self.widths, 1)
        f_l, f_g = self._add_encoded_positions("front", f_l.contiguous(), f_g, geometry)

        f_local = f_l + self._local_operator(self.local_norm(f_l), geometry, edge_index)
        f_global = self.attention(f_g, geometry)

        h_local, h_global = self._add_encoded_positions("back", f_local, f_global, geometry)
        if self.exchange is not None:
            h_local, h_global = self.exchange(h_local, h_global, geometry)
        x_1 = x_0 + self.join_lin(torch.cat([h_local, h_global], 1))
        return x_1 if self.feed_forward is None else x_1 + self.feed_forward(x_1)

    def _local_operator(self, x: Tensor, geometry: Geometry, edge_index: Tensor | None) -> Tensor:
        if isinstance(self.conv, MessagePassing):
            return self.conv(x, geometry, edge_index=edge_index)
        if edge_index is not None:
            raise InputError(f"The local branch, {type(self.conv).__name__}, takes no edge_index.")
        return self.conv(x, geometry) if hasattr(self.conv, "takes_geometry") else self.conv(x)

    def _add_encoded_positions(
        self, place: str, f_local: Tensor, f_global: Tensor, geometry: Geometry
    ) -> tuple[Tensor, Tensor]:
        local_place, global_place = self.fusion_places
        if local_place == place:
            f_local = self.local_fusion(f_local, geometry)  # + Lin(γ(c))
        if global_place == place:
            f_global = self.global_fusion(f_global, geometry)  # + Lin(γ(p))
        return f_local, f_global

    def _zero_the_residual_terms(self) -> None:
        last_of_feed_forward = [] if self.feed_forward is None else [self.feed_forward[-1]]
        for lin in filter(None, (self.pos_lin, self.join_lin, *last_of_feed_forward)):
            for parameter in lin.parameters():
                nn.init.zeros_(parameter)

    def __repr__(self) -> str:
        conv = type(self.conv).__name__
        return f"DualScaleBlock({self.channels}, conv={conv}, resolution={self.resolution})"
