"""DSPoint's dual-scale block, in the plug-in form that goes around another convolution."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..ops.geometry import Points
from .branches.fusion import HighFrequencyFusion
from .conv_wrapper import ConvWrapper
from .dense.gate import Gate
from .host import HostCall, move_host_weights
from .inputs import Batch, Features, Positions, Sizes, source_and_target
from .limits import check_counts, check_finite
from .operators import GLOBAL_OPS, form_defaults


class DualScaleConv(ConvWrapper):
    r"""Adds the global branch of `DSPoint <https://arxiv.org/abs/2111.10332>`_ (§4.4) to ``conv``.

    .. math::
        o = 0.8 \left(\mathrm{conv}(x) + \mathrm{Lin}(\gamma(c))\right)
          + 0.2 \left(\mathrm{VoxelAttention}(x) + \mathrm{Lin}(\gamma(p))\right)

    Here p is a point's position, c is the centroid of the points in its voxel, γ is
    :func:`high_frequency_encoding`, and each Lin is a linear map. With ``weights=(1, 0)`` and
    ``fusion=False`` the layer is exactly ``conv``. Weights that were saved before ``conv`` was
    wrapped still load, with ``strict=False``.

    For scenes in metres, ``global_op="metric"`` gives o = conv(x) + MetricAttention(x). It uses no
    absolute coordinates, and equals ``conv`` until it is trained.

    Args:
        conv: The host. Its ``forward`` takes the features, and any of ``pos``, ``batch`` and
            ``edge_index`` by those names. Further keywords of a call are passed on to it.
        in_channels: The width of the host's input. With 0 and ``x=None``, voxels pool positions.
        out_channels: The width of the host's output.
        k: The number of neighbours in the graph that is built if the host needs an ``edge_index``
            and none is given (default: 8).
        weights: The weights of the local and of the global term (default: (0.8, 0.2), or (1, 1) in
            the metric form).
        fusion: Whether to add Lin(γ(c)) and Lin(γ(p)) (default: True, but not in the metric form).
        pool_xyz: Whether the global branch reads the positions as well as x (default: False).
        resolution: The number of voxels along each axis, at most 64 (default: 8).
        heads: The number of attention heads. It must divide ``out_channels``, except in the metric
            form (default: 1, or 4 in the metric form).
        trilinear: Whether a point reads the eight voxels around it, and not only its own
            (default: False).
        num_frequencies: The number of frequencies in γ (default: 10).
        global_op: The global branch: ``"voxel"`` for :class:`VoxelAttention`, ``"point"`` for
            :class:`PointAttention`, or ``"metric"`` for :class:`MetricAttention`
            (default: "voxel").
        global_options: Further arguments of that layer (default: none).
        identity_start: Whether to return conv(x) + g ⊙ (o − conv(x)), where the learned gate g
            starts at zero. A trained host then keeps its results at first (default: False).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). The list ``sizes``, of each cloud, may replace ``batch``. A
          :class:`Geometry` may replace both ``pos`` and ``batch``.
        - Output: (P, out_channels). To downsample, pass ``x``, ``pos`` and ``batch`` as (source,
          target) pairs. The sources are then voxelized, and there is one row for each target.

    Example:
        >>> from torch_geometric.nn import SAGEConv
        >>> layer = DualScaleConv(SAGEConv(16, 32), 16, 32)
        >>> layer(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 32])
    """

    def __init__(
        self,
        conv: nn.Module,
        in_channels: int,
        out_channels: int,
        *,
        k: int | None = None,
        weights: Sequence[float] | None = None,
        fusion: bool | None = None,
        pool_xyz: bool = False,
        resolution: int = 8,
        heads: int | None = None,
        trilinear: bool = False,
        num_frequencies: int = 10,
        global_op: str = "voxel",
        global_options: Mapping[str, Any] | None = None,
        identity_start: bool = False,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, smallest=0)
        check_counts(out_channels=out_channels, resolution=resolution)
        check_choice("global_op", global_op, GLOBAL_OPS)
        weights = form_defaults(global_op)["weights"] if weights is None else weights
        fusion = form_defaults(global_op)["fusion"] if fusion is None else fusion
        if not isinstance(weights, Sequence) or len(weights) != 2:
            raise InputError(f"weights must be a (local, global) pair of numbers, not {weights!r}.")
        check_finite(**{"weights[0]": weights[0], "weights[1]": weights[1]}, may_be_zero=True)
        self.host_call = HostCall.of(conv, k)
        self.conv = conv
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.local_weight, self.global_weight = weights
        self.pool_xyz = pool_xyz or (not in_channels and global_op != "metric")
        self.identity_start = identity_start
        grid = {"resolution": resolution, "trilinear": trilinear}
        encoding = {"resolution": resolution, "num_frequencies": num_frequencies}

        # A term of weight 0 gets no parameters: unused ones would stall distributed training.
        self.attention = self.local_fusion = self.global_fusion = None
        if fusion:
            self.local_fusion = HighFrequencyFusion(out_channels, "cell", **encoding)
        if self.global_weight:
            self.attention = GLOBAL_OPS[global_op].build(
                in_channels + 3 * self.pool_xyz, out_channels, global_options, heads=heads, **grid
            )
        if self.global_weight and fusion:
            self.global_fusion = HighFrequencyFusion(out_channels, "point", **encoding)
        # The metric form starts as its host. Behind a closed gate, it would never get a gradient.
        starts_as_host = global_op == "metric" and not fusion and self.local_weight == 1
        self.gate = Gate(out_channels) if identity_start and not starts_as_host else None

    def forward(
        self,
        x: Features,
        pos: Positions,
        batch: Batch = None,
        edge_index: Tensor | None = None,
        *,
        sizes: Sizes = None,
        **host_arguments: Any,
    ) -> Tensor:
        source, target = source_and_target(self.in_channels, x, pos, batch, sizes)
        f_local = self.host_call.run(self.conv, x, source, target, edge_index, host_arguments)
        return self.combine(f_local, source, target)

    def combine(self, f_local: Tensor, source: Points, target: Points) -> Tensor:
        """The layer's equation, given the host's output ``f_local``."""
        self._check_host_output(f_local, len(target.x))
        ends = (source.geometry, target.geometry)

        h_local = f_local if self.local_fusion is None else self.local_fusion(f_local, *ends)
        out = h_local if self.local_weight == 1 else self.local_weight * h_local
        if self.attention is not None:
            z = torch.cat([source.geometry.pos, source.x], 1) if self.pool_xyz else source.x
            h_global = self.attention(z, ends)
            if self.global_fusion is not None:
                h_global = self.global_fusion(h_global, *ends)
            out = torch.add(out, h_global, alpha=self.global_weight)
        return out if self.gate is None else self.gate(f_local, out)

    def _check_host_output(self, out: Any, num_points: int) -> None:
        if not isinstance(out, Tensor) or out.shape != (num_points, self.out_channels):
            given = f"shape {tuple(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
            raise InputError(
                f"The host returned {given}, not a row of out_channels={self.out_channels} for "
                f"each of the {num_points} points. Set out_channels to the host's output width, "
                "and wrap only a layer that returns one tensor with a row for each point."
            )

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        move_host_weights(self.conv, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __repr__(self) -> str:
        weights = (self.local_weight, self.global_weight)
        return f"DualScaleConv({self.conv}, {self.in_channels}, {self.out_channels}, {weights=})"
