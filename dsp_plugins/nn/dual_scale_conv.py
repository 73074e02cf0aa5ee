"""DSPoint's dual-scale block, in the plug-in form that goes around another convolution."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from .delegate import ConvWrapper
from .fusion import HighFrequencyFusion
from .layer import Batch, Features, Points, Positions, Sizes, read_points
from .voxel_attention import VoxelAttention


class DualScaleConv(ConvWrapper):
    r"""Adds the global branch of `DSPoint <https://arxiv.org/abs/2111.10332>`_ (§4.4) to ``conv``.

    .. math::
        o = 0.8 \left(\mathrm{conv}(x) + \mathrm{Lin}(\gamma(\text{cell}))\right)
          + 0.2 \left(\mathrm{VoxelAttention}(x) + \mathrm{Lin}(\gamma(p))\right)

    With ``weights=(1, 0)`` and ``fusion=False`` it is exactly ``conv``.

    Args:
        conv: The host. Its ``forward`` takes the features, and any of ``pos``, ``batch`` and
            ``edge_index`` by those names. Further keywords of a call are passed on to it.
        in_channels, out_channels: The host's. With 0 and ``x=None``, cells pool positions.
        k: Neighbours in the kNN graph that is built if the host needs an ``edge_index`` and none
            is given.
        weights: Of the local and the global term.
        fusion: Whether to add the two encoded positions.
        pool_xyz: Whether cells pool xyz ‖ x, and not just x.
        resolution, heads, trilinear: Those of :class:`VoxelAttention`.
        num_frequencies: L in eq. 5.

    Shapes:
        - ``x`` (P, in_channels), ``pos`` (P, 3) or a :class:`Geometry`, sorted ``batch`` (P,) or
          ``sizes``, ``edge_index`` (2, E) → (P, out_channels).
        - To downsample, ``x``, ``pos`` and ``batch`` are (source, target) pairs. The sources are
          voxelized, and read out at the targets → (Q, out_channels).
    """

    def __init__(
        self,
        conv: nn.Module,
        in_channels: int,
        out_channels: int,
        *,
        k: int = 8,
        weights: Sequence[float] = (0.8, 0.2),
        fusion: bool = True,
        pool_xyz: bool = False,
        resolution: int = 8,
        heads: int = 1,
        trilinear: bool = False,
        num_frequencies: int = 10,
    ) -> None:
        super().__init__()
        self.conv = conv
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.k = k
        self.local_weight, self.global_weight = weights
        self.pool_xyz = pool_xyz or not in_channels

        parameters = inspect.signature(conv.forward).parameters
        self.host_takes = [n for n in ("pos", "batch", "edge_index", "sizes") if n in parameters]
        self.host_needs_graph = (
            "edge_index" in parameters and parameters["edge_index"].default is not None
        )

        # A term of weight 0 gets no parameters: unused ones would stall distributed training.
        self.attention = self.local_fusion = self.global_fusion = None
        grid = {"resolution": resolution, "num_frequencies": num_frequencies}
        if fusion:
            self.local_fusion = HighFrequencyFusion(out_channels, "cell", **grid)
        if self.global_weight:
            self.attention = VoxelAttention(
                in_channels + 3 * self.pool_xyz,
                out_channels,
                resolution=resolution,
                heads=heads,
                trilinear=trilinear,
            )
        if self.global_weight and fusion:
            self.global_fusion = HighFrequencyFusion(out_channels, "point", **grid)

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
        source, target = read_points(self.in_channels, x, pos, batch, sizes)
        if target is not source and not isinstance(x, tuple):
            x = (x, None)
        out = self.conv(x, **self._host_inputs(source, target, edge_index), **host_arguments)
        if out.shape != (len(target.geometry.pos), self.out_channels):
            raise InputError(
                f"The host returned shape {tuple(out.shape)}, not a row of out_channels="
                f"{self.out_channels} for each of the {len(target.geometry.pos)} points."
            )
        ends = (source.geometry, target.geometry)
        if self.local_fusion is not None:
            out = self.local_fusion(out, *ends)
        if self.local_weight != 1:
            out = self.local_weight * out
        if self.attention is None:
            return out

        pooled = torch.cat([source.geometry.pos, source.x], 1) if self.pool_xyz else source.x
        coarse = self.attention(pooled, ends)
        if self.global_fusion is not None:
            coarse = self.global_fusion(coarse, *ends)
        return torch.add(out, coarse, alpha=self.global_weight)

    def _host_inputs(
        self, source: Points, target: Points, edge_index: Tensor | None
    ) -> dict[str, Any]:
        if target is not source and getattr(self.conv, "add_self_loops", False):
            raise InputError(
                "Between two point sets, self loops would join points of different clouds. "
                f"Build {type(self.conv).__name__} with add_self_loops=False."
            )
        if edge_index is not None and "edge_index" not in self.host_takes:
            raise InputError(f"{type(self.conv).__name__} takes no edge_index.")
        if edge_index is None and self.host_needs_graph:
            edge_index = source.geometry.neighbours(self.k, query=target.geometry).edge_index()

        ends = [source.geometry] if target is source else [source.geometry, target.geometry]
        shares_geometry = getattr(self.conv, "takes_geometry", False)
        values: dict[str, list] = {
            "pos": [end if shares_geometry else end.pos for end in ends],
            "batch": [None if shares_geometry else end.layout.batch for end in ends],
            "sizes": [end.layout.sizes for end in ends],
            "edge_index": [edge_index],
        }
        return {
            name: tuple(values[name]) if len(values[name]) == 2 else values[name][0]
            for name in self.host_takes
        }

    def __repr__(self) -> str:
        weights = (self.local_weight, self.global_weight)
        return f"DualScaleConv({self.conv}, {self.in_channels}, {self.out_channels}, {weights=})"
