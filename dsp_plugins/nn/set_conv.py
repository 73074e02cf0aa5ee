"""PointNet++'s shared MLP over a ball of neighbours."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ..ops import Neighbours
from ..ops.blocks import in_blocks
from ..ops.linear import linear
from .layer import Points
from .mlp import MLP, Product
from .neighbour_conv import EdgeEnds, NeighbourConv

EdgeInput = Callable[[EdgeEnds], Tensor | Product]
"""The MLP's input on some of a call's edges. What it computes for each point, it computes once."""


class MaxMLPConv(NeighbourConv):
    """The maximum of an MLP over each centre's edges. A subclass says what the MLP reads."""

    def __init__(
        self,
        in_channels: int,
        edge_channels: int,
        channels: Sequence[int],
        k: int,
        radius: float,
        bias: bool = False,
    ) -> None:
        super().__init__(in_channels, channels[-1], k, "max", radius)
        self.mlp = MLP([edge_channels, *channels], bias=bias)

    def edge_input(self, x_source: Tensor, x_target: Tensor) -> EdgeInput:
        raise NotImplementedError

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        return self.mlp(self.edge_input(x_source, x_target)(ends))

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        input_of = self.edge_input(source.x, target.x)

        def pool(centres: Tensor, index: Tensor, mask: Tensor) -> Tensor:
            edges = Neighbours(index, mask, neighbours.is_full).edges()
            ends = EdgeEnds.of(replace(edges, centre=centres[edges.centre]), source, target)
            return self.mlp(input_of(ends), edges, edges.mask)

        centres = torch.arange(len(target.x), device=target.x.device)
        rows = (centres, neighbours.index, neighbours.mask)
        if self.mlp.measures:
            return pool(*rows)
        return in_blocks(pool, self.k * self.out_channels // 4 + 1, *rows)


class SetConv(MaxMLPConv):
    r"""The set abstraction of `PointNet++ <https://arxiv.org/abs/1706.02413>`_, at one radius.

    .. math::
        o_i = \max_j \mathrm{MLP}(x_j \,\|\, p_j - p_i)

    Args:
        in_channels: May be 0, with ``x=None``.
        channels: Widths of the MLP.
        k, radius: The ``k`` nearest points within ``radius`` are the neighbours.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

    needs_target_features = False

    def __init__(
        self, in_channels: int, channels: Sequence[int], *, k: int = 32, radius: float = math.inf
    ) -> None:
        super().__init__(in_channels, in_channels + 3, channels, k, radius)

    def edge_input(self, x_source: Tensor, x_target: Tensor) -> EdgeInput:
        per_point: list[Tensor] = []

        def product(ends: EdgeEnds, weight: Tensor, bias: Tensor | None) -> Tensor:
            if not per_point:
                per_point.append(linear(x_source, weight[:, :-3], bias))
            out = per_point[0].index_select(0, ends.j)
            if out.dtype == torch.bfloat16:  # Only linear spares oneDNN a new shape at each step.
                return out.add_(linear(ends.offset, weight[:, -3:]))
            return out.addmm_(ends.offset.to(out.dtype), weight[:, -3:].T.to(out.dtype))

        return lambda ends: partial(product, ends) if self.in_channels else ends.offset
