"""The base of the point convolutions."""

import math
from typing import NamedTuple

from torch import Tensor
from torch_geometric.typing import OptTensor, PairTensor

from ..errors import InputError, check_positive
from ..ops import Edges, Neighbours
from .layer import Batch, Features, MessageLayer, Points, Positions, Sizes, read_points


class EdgeEnds(NamedTuple):
    """The rows and positions at both ends of each edge: neighbour ``j`` and centre ``i``."""

    j: Tensor
    i: Tensor
    pos_j: Tensor
    pos_i: Tensor
    mask: Tensor | None = None  # As in Edges.

    @staticmethod
    def of(edges: Edges, source: Points, target: Points) -> "EdgeEnds":
        j, i = edges.neighbour, edges.centre
        pos_j, pos_i = source.geometry.pos, target.geometry.pos
        return EdgeEnds(j, i, pos_j.index_select(0, j), pos_i.index_select(0, i), edges.mask)

    @property
    def offset(self) -> Tensor:
        return self.pos_j - self.pos_i


class NeighbourConv(MessageLayer):
    """A convolution over each point's neighbours, by two paths that compute the same function.

    Given an ``edge_index``, it runs through ``propagate``, so that PyG's hooks and explainers
    work. Given none, it finds its own neighbours and takes a fused path.

    Shapes:
        - ``x`` (P, in_channels), ``pos`` (P, 3) or a :class:`Geometry`, sorted ``batch`` (P,),
          ``edge_index`` (2, E) → (P, out_channels).
        - ``x``, ``pos`` and ``batch`` may be (source, target) pairs → (Q, out_channels).
        - ``sizes``, the size of each cloud, may stand in for ``batch``.
    """

    takes_geometry = True  # So DualScaleConv passes its own on, and they share what is derived.
    needs_target_features = True

    def __init__(
        self, in_channels: int, out_channels: int, k: int, aggr: str, radius: float = math.inf
    ) -> None:
        super().__init__(aggr=aggr, node_dim=0)
        check_positive(out_channels=out_channels, k=k)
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
        source, target = read_points(self.in_channels, x, pos, batch, sizes)
        if self.needs_target_features and target.x.size(1) != self.in_channels:
            raise InputError(
                f"{type(self).__name__} needs the targets' features too: pass x=(x, x[index])."
            )
        source, target = self.prepare(source, target)
        if edge_index is None:
            return self.finish(self.fused(source, target, self.find_neighbours(source, target)))

        # propagate_type: (features: PairTensor, pos: PairTensor)
        out = self.propagate(
            edge_index,
            features=(source.x, target.x),
            pos=(source.geometry.pos, target.geometry.pos),
        )
        return self.finish(out)

    def message(
        self,
        features: PairTensor,
        edge_index_j: Tensor,
        edge_index_i: Tensor,
        pos_j: Tensor,
        pos_i: Tensor,
    ) -> Tensor:
        # Features arrive ungathered, so that a linear map runs once a point and not once an edge.
        ends = EdgeEnds(edge_index_j, edge_index_i, pos_j, pos_i)
        return self.messages(features[0], features[1], ends)

    def find_neighbours(self, source: Points, target: Points) -> Neighbours:
        return source.geometry.neighbours(self.k, self.radius, target.geometry)

    def prepare(self, source: Points, target: Points) -> tuple[Points, Points]:
        """The per-point work before the edges."""
        return source, target

    def messages(self, x_source: Tensor, x_target: Tensor, ends: EdgeEnds) -> Tensor:
        """One row for each edge."""
        raise NotImplementedError

    def fused(self, source: Points, target: Points, neighbours: Neighbours) -> Tensor:
        """The aggregate of :meth:`messages`, by a cheaper route."""
        raise NotImplementedError

    def finish(self, out: Tensor) -> Tensor:
        """The per-point work after the edges."""
        return out
