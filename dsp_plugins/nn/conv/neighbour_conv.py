"""The base of the point convolutions."""

import math
from collections.abc import Callable

from torch import Tensor
from torch_geometric.typing import OptTensor, PairTensor  # noqa: F401 (for propagate_type)
from torch_geometric.utils import is_sparse

from ...errors import InputError
from ...ops.fused.dispatch import can_fuse
from ...ops.geometry import Points
from ...ops.neighbours import Graph, Neighbours
from ..inputs import Batch, Features, Positions, Sizes, source_and_target
from ..layer import MessageLayer
from ..limits import check_counts, check_finite


class NeighbourConv(MessageLayer):
    """The base class of convolutions that find the neighbours of each point themselves.

    A subclass defines PyG's ``message`` from any of ``x_i``, ``x_j``, ``pos_i`` and ``pos_j``,
    where i is the centre of an edge and j its neighbour. The graph is the ``edge_index`` of the
    call or, without one, the ``k`` nearest points within ``radius``, the point itself included.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        k: The largest number of neighbours of a point.
        aggr: How the messages to a point are combined, such as ``"sum"`` or ``"max"``.
        radius: The largest distance to a neighbour (default: no limit).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3), sorted ``batch`` (P,) and optionally
          ``edge_index`` (2, E). The list ``sizes``, of each cloud, may replace ``batch``. A
          :class:`Geometry` may replace both ``pos`` and ``batch``.
        - Output: (P, out_channels). If ``x``, ``pos`` and ``batch`` are (source, target) pairs,
          there is one row for each target.

    Example:
        >>> import torch
        >>> class MeanOffset(NeighbourConv):
        ...     def message(self, pos_i, pos_j):
        ...         return pos_j - pos_i
        >>> MeanOffset(0, 3, k=8, aggr="mean")(None, torch.rand(100, 3)).shape
        torch.Size([100, 3])
    """

    takes_geometry = True  # Dual-scale layers pass their Geometry as pos, to share its searches.
    needs_target_features = True  # Whether message reads x_i.
    fused_form: Callable[..., Tensor]  # A @fusable subclass names its faster equivalent here.

    def __init__(
        self, in_channels: int, out_channels: int, k: int, aggr: str, radius: float = math.inf
    ) -> None:
        super().__init__(aggr=aggr, node_dim=0)
        check_counts(in_channels=in_channels, smallest=0)
        check_counts(out_channels=out_channels, k=k)
        if radius != math.inf:
            check_finite(radius=radius)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.k = k
        self.radius = radius

    def forward(
        self,
        x: Features,
        pos: Positions,
        batch: Batch = None,
        edge_index: OptTensor = None,
        *,
        sizes: Sizes = None,
    ) -> Tensor:
        source, target = source_and_target(self.in_channels, x, pos, batch, sizes)
        if self.needs_target_features and target.x.size(1) != self.in_channels:
            raise InputError(
                f"{type(self).__name__} needs the targets' features too: pass x=(x, x[index])."
            )
        if edge_index is None:
            return self.convolve(source, target, self.find_neighbours(source, target))
        self._check_input(edge_index, size=None)
        return self.convolve(source, target, edge_index)

    def find_neighbours(self, source: Points, target: Points) -> Neighbours:
        return source.geometry.neighbours(self.k, self.radius, target.geometry)

    def convolve(self, source: Points, target: Points, graph: Graph) -> Tensor:
        """Aggregates the messages. A subclass extends this with its work on each point."""
        if can_fuse(self) and not is_sparse(graph):
            return self.fused_form(source, target, graph)
        # propagate_type: (x: PairTensor, pos: PairTensor)
        return self.propagate(
            graph.edge_index() if isinstance(graph, Neighbours) else graph,
            x=(source.x, target.x),
            pos=(source.geometry.pos, target.geometry.pos),
            size=(len(source.x), len(target.x)),
        )
