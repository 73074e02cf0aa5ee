"""An edge convolution that does no work on an edge but a maximum."""

import math

from torch import Tensor

from ...ops.fused.dispatch import can_fuse, can_fuse_inference, fusable
from ...ops.fused.light_edge import fused_light_edge_conv, fused_light_edge_messages
from ...ops.geometry import Points
from ...ops.grid import CellSize, per_axis
from ...ops.neighbours import Graph, Neighbours
from ...ops.precision import without_autocast
from ..dense.linear import Linear
from ..dense.norm import BatchNorm
from .neighbour_conv import NeighbourConv


@fusable
class LightEdgeConv(NeighbourConv):
    r"""EdgeConv with a single linear map, which can be applied to points in place of edges.

    .. math::
        o_i = \mathrm{BN}\left(\max_j W x_j - W x_i + U (p_j - p_i) / s\right)

    Here j runs over the neighbours of point i, p is a position, s is ``cell_size``, W and U are
    learned matrices, and BN is batch norm. `DeLA <https://arxiv.org/abs/2308.16532>`_ builds on
    the same idea.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        k: The largest number of neighbours of a point, itself included (default: 16).
        radius: The largest distance to a neighbour (default: no limit).
        cell_size: The unit of offsets: a length near the spacing of the points, or three for x, y
            and z (default: 0.1).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). :class:`NeighbourConv` lists the other forms.
        - Output: (P, out_channels).

    Example:
        >>> import torch
        >>> LightEdgeConv(16, 32)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 32])
    """

    fused_form = fused_light_edge_messages

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        k: int = 16,
        radius: float | None = None,
        cell_size: CellSize = 0.1,
    ) -> None:
        super().__init__(
            in_channels, out_channels, k, "max", math.inf if radius is None else radius
        )
        self.cell_size = per_axis(cell_size)
        self.lin = Linear(in_channels, out_channels, bias=False)
        self.pos_lin = Linear(3, out_channels, bias=False)
        self.norm = BatchNorm(out_channels)

    def convolve(self, source: Points, target: Points, graph: Graph) -> Tensor:
        own_graph = target is source and isinstance(graph, Neighbours)
        if own_graph and can_fuse_inference(self.norm, source.x) and can_fuse(self):
            return fused_light_edge_conv(self, source, graph)
        y_source = Points(source.geometry, self.lin(source.x))
        y_target = y_source if target is source else Points(target.geometry, self.lin(target.x))
        return self.norm(super().convolve(y_source, y_target, graph))

    def message(self, x_i: Tensor, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        offset = (pos_j - pos_i).to(self.pos_lin.weight.dtype)
        with without_autocast(offset.device):
            return self.pos_lin(offset / offset.new_tensor(self.cell_size)) + x_j - x_i
