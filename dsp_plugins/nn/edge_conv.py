"""DGCNN's edge convolution."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..errors import check_choice
from ..ops import Neighbours
from ..ops.linear import linear
from ..ops.neighbours import search
from .layer import Points
from .neighbour_conv import EdgeEnds
from .set_conv import EdgeInput, MaxMLPConv


class EdgeMLPConv(MaxMLPConv):
    r"""The EdgeConv of `DGCNN <https://arxiv.org/abs/1801.07829>`_, finding its own neighbours.

    .. math::
        o_i = \max_j \mathrm{MLP}(x_j - x_i \,\|\, x_i)

    Args:
        channels: Widths of the MLP.
        k: Neighbours of each point, itself included.
        dynamic: Whether they are the nearest in feature space, and not in xyz.
        anchor: Which end joins the difference: ``"centre"`` (x_i) or ``"neighbour"`` (x_j).
        bias: Whether the linear maps have one.

    The call and its shapes are those of :class:`NeighbourConv`.
    """

    def __init__(
        self,
        in_channels: int,
        channels: Sequence[int],
        *,
        k: int = 20,
        dynamic: bool = False,
        anchor: str = "centre",
        bias: bool = False,
    ) -> None:
        super().__init__(in_channels, 2 * in_channels, channels, k, math.inf, bias)
        check_choice("anchor", anchor, ("centre", "neighbour"))
        self.dynamic = dynamic
        self.anchor = anchor
        self.is_narrow = 2 * in_channels <= channels[0]

    def find_neighbours(self, source: Points, target: Points) -> Neighbours:
        if not self.dynamic:
            return super().find_neighbours(source, target)
        return search(source.x, source.geometry.layout, target.x, target.geometry.layout, self.k)

    def edge_input(self, x_source: Tensor, x_target: Tensor) -> EdgeInput:
        per_point: list[Tensor] = []

        def gathered(ends: EdgeEnds) -> Tensor:
            x_j, x_i = x_source.index_select(0, ends.j), x_target.index_select(0, ends.i)
            return torch.cat([x_j - x_i, x_i if self.anchor == "centre" else x_j], 1)

        def product(ends: EdgeEnds, weight: Tensor, bias: Tensor | None) -> Tensor:
            if not per_point:
                on_difference, on_anchor = weight.chunk(2, 1)
                if self.anchor == "centre":
                    on_j, on_i = on_difference, on_anchor - on_difference
                else:
                    on_j, on_i = on_difference + on_anchor, -on_difference
                per_point.extend([linear(x_source, on_j, bias), linear(x_target, on_i)])
            return per_point[0].index_select(0, ends.j).add_(per_point[1].index_select(0, ends.i))

        # A narrow input is cheaper gathered, and differences of positions keep their precision.
        return gathered if self.is_narrow else lambda ends: partial(product, ends)
