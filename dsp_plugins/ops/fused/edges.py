"""The values at both ends of a graph's edges, gathered only when a fused form asks for them."""

from dataclasses import dataclass

from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..geometry import Points
from ..neighbours import Edges, Graph


@dataclass(frozen=True)
class EdgeEnds:
    """Edges from the rows ``j`` of ``source`` to the rows ``i`` of ``target``.

    Attributes:
        segments: The same edges grouped by ``i``, unless they come from an ``edge_index``.
    """

    source: Points
    target: Points
    j: Tensor
    i: Tensor
    segments: Edges | None = None

    @staticmethod
    def of(source: Points, target: Points, graph: Graph) -> "EdgeEnds":
        if isinstance(graph, Tensor):
            return EdgeEnds(source, target, graph[0], graph[1])
        edges = graph.edges()
        return EdgeEnds(source, target, edges.neighbour, edges.centre, edges)

    @property
    def mask(self) -> Tensor | None:
        """(E, 1), false for edges that are only padding, or ``None`` if there are none."""
        return None if self.segments is None else self.segments.mask

    def x_j(self) -> Tensor:
        return self.source.x.index_select(0, self.j)

    def x_i(self) -> Tensor:
        return self.target.x.index_select(0, self.i)

    def pos_j(self) -> Tensor:
        return self.source.geometry.pos.index_select(0, self.j)

    def pos_i(self) -> Tensor:
        return self.target.geometry.pos.index_select(0, self.i)

    def offset(self) -> Tensor:
        return self.pos_j() - self.pos_i()

    def aggregate(self, conv: MessagePassing, messages: Tensor) -> Tensor:
        """PyG's own aggregation, for edges in any order and without padding."""
        return conv.aggregate(messages, self.i, dim_size=len(self.target.x))
