"""PointNet++'s shared MLP over a ball of neighbours."""

import math
from collections.abc import Sequence

from torch import Tensor

from ..ops import Neighbours
from ..ops.linear import linear
from .layer import Points
from .mlp import MLP, Product
from .neighbour_conv import EdgeEnds, NeighbourConv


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

    def edge_input(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor | Product:
        raise NotImplementedError

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        return self.mlp(self.edge_input(x_source, x_target, ends))

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        edges = neighbours.edges()
        ends = EdgeEnds.of(edges, source, target)
        return self.mlp(self.edge_input(source.x, target.x, ends), edges, edges.mask)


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

    def edge_input(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor | Product:
        if not self.in_channels:
            return ends.offset

        def product(weight: Tensor, bias: Tensor | None) -> Tensor:
            out = linear(x_source, weight[:, :-3], bias).index_select(0, ends.j)
            return out.addmm_(ends.offset.to(out.dtype), weight[:, -3:].T.to(out.dtype))

        return product
