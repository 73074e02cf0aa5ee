"""Neighbour searches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError, check_positive
from . import kernels
from .checks import checked_layout
from .execution import runs_eagerly_on_cpu
from .kernels.portable_scenes import gather_rows
from .layout import Layout
from .precision import at_least_float32


@dataclass(frozen=True)
class Edges:
    """The edges of a graph, sorted by their centre, as :meth:`Neighbours.edges` returns them.

    Args:
        neighbour: The (E,) row of the point at which each edge starts.
        centre: The (E,) row of the query at which it ends.
        ptr: The edges of centre ``i`` are those from ``ptr[i]`` up to ``ptr[i + 1]``.
        mask: (E, 1), false for edges that are only padding (default: there is no padding).
        common_size: The number of edges per centre if it is the same for all centres (default:
            it is not known to be).

    Example:
        >>> edges = knn(torch.tensor([[0.0], [1.0], [3.0]]), 2).edges()
        >>> edges.neighbour.tolist(), edges.centre.tolist()
        ([0, 1, 1, 0, 2, 1], [0, 0, 1, 1, 2, 2])
    """

    neighbour: Tensor
    centre: Tensor
    ptr: Tensor
    mask: Tensor | None = None
    common_size: int | None = None


@dataclass(frozen=True)
class Neighbours:
    """The neighbours of each query, nearest first, with ties going to the lower index.

    A query with fewer than k neighbours is padded.

    Args:
        index: The (Q, k) rows of the neighbours in ``pos``. Padding holds a valid row too.
        mask: (Q, k), false for padding.
        is_full: Whether it is known, without reading ``mask``, that there is no padding
            (default: False).

    Example:
        >>> neighbours = ball_query(torch.tensor([[0.0], [1.0], [3.0]]), radius=1.5, k=2)
        >>> neighbours.mask.tolist()
        [[True, True], [True, True], [True, False]]
        >>> neighbours.edge_index().tolist()
        [[0, 1, 1, 0, 2], [0, 0, 1, 1, 2]]
    """

    index: Tensor
    mask: Tensor
    is_full: bool = False

    def edges(self) -> Edges:
        """The edges. Padding is removed on a CPU, and masked where shapes must stay fixed."""
        return self._all_slots() if self._keeps_slots else self._filled_slots()

    def gather(self, x: Tensor) -> Tensor:
        """Equals ``x[self.index]``, whose gradient is far slower on a GPU."""
        return gather_rows(x, self.index)

    def edge_index(self) -> Tensor:
        """The graph as PyG has it, without padding: neighbours in row 0, and queries in row 1."""
        edges = self._all_slots() if self.is_full else self._filled_slots()
        return torch.stack([edges.neighbour, edges.centre])

    def to_slots(self, edge_values: Tensor) -> Tensor:
        """Spreads (E, C) values of :meth:`edges` over (Q, k, C), with zeros as padding."""
        if self._keeps_slots:
            slots = edge_values.unflatten(0, self.index.shape)
            return slots if self.is_full else slots * self.mask[:, :, None]
        slots = edge_values.new_zeros(*self.index.shape, edge_values.size(1))
        return slots.index_put((self.mask,), edge_values)

    @property
    def _keeps_slots(self) -> bool:
        return self.is_full or not runs_eagerly_on_cpu(self.index)

    def _all_slots(self) -> Edges:
        num_queries, k = self.index.shape
        bounds = torch.arange(num_queries + 1, device=self.index.device)
        centre = bounds[:-1, None].expand(-1, k).flatten()
        mask = None if self.is_full else self.mask.reshape(-1, 1)
        return Edges(self.index.flatten(), centre, bounds * k, mask, k)

    def _filled_slots(self) -> Edges:
        centre, slot = self.mask.nonzero().unbind(1)
        return Edges(
            self.index[centre, slot], centre.contiguous(), F.pad(self.mask.sum(1).cumsum(0), (1, 0))
        )


Graph = Neighbours | Tensor  # The result of a search, or PyG's (2, E) edge_index.


def knn(
    pos: Tensor,
    k: int,
    batch: Tensor | None = None,
    query: Tensor | None = None,
    query_batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
    query_sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> Neighbours:
    """Finds the ``k`` points nearest to each query, within the query's own cloud.

    Args:
        pos: The (P, D) points. D may be any width, so features can be searched too.
        k: The number of neighbours.
        batch: The (P,) sorted cloud of each point (default: a single cloud).
        query: The (Q, D) points to search around (default: ``pos``, so that each point is its own
            nearest neighbour).
        query_batch: The (Q,) sorted cloud of each query (default: a single cloud).
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read back from the
            device (default: counted from ``batch``).
        query_sizes: The number of queries in each cloud, in place of ``query_batch`` (default:
            counted from it).
        backend: ``"numba"``, ``"torch"``, ``"triton"`` or ``"torch_cluster"`` (default: ``"numba"``
            on a CPU, ``"triton"`` on CUDA, and ``"torch"`` elsewhere).
    """
    return ball_query(
        pos, math.inf, k, batch, query, query_batch,
        sizes=sizes, query_sizes=query_sizes, backend=backend,
    )  # fmt: skip


def ball_query(
    pos: Tensor,
    radius: float,
    k: int,
    batch: Tensor | None = None,
    query: Tensor | None = None,
    query_batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
    query_sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> Neighbours:
    """Finds the ``k`` nearest points within ``radius`` of each query, in the query's own cloud.

    Args:
        pos: The (P, D) points.
        radius: The largest distance to a neighbour. A point at exactly this distance counts.
        k: The largest number of neighbours.
        batch: The (P,) sorted cloud of each point (default: a single cloud).
        query: The (Q, D) points to search around (default: ``pos``, so that each point is its own
            nearest neighbour).
        query_batch: The (Q,) sorted cloud of each query (default: a single cloud).
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read back from the
            device (default: counted from ``batch``).
        query_sizes: The number of queries in each cloud, in place of ``query_batch`` (default:
            counted from it).
        backend: ``"numba"``, ``"torch"``, ``"triton"`` or ``"torch_cluster"`` (default: ``"numba"``
            on a CPU, ``"triton"`` on CUDA, and ``"torch"`` elsewhere).
    """
    layout = checked_layout(pos, batch, sizes)
    if query is None:
        if query_batch is not None or query_sizes is not None:
            raise InputError("query_batch and query_sizes describe query, which was not given.")
        return search(pos, layout, pos, layout, k, radius, backend)
    query_layout = checked_layout(query, query_batch, query_sizes, "query")
    if layout.num_clouds > 1 and query_batch is None and query_sizes is None:
        raise InputError("pos holds several clouds: pass query_batch to say where each query is.")
    if query_layout.num_clouds > 1 and batch is None and sizes is None:
        raise InputError("query holds several clouds: pass batch to say where each point is.")
    return search(pos, layout, query, query_layout, k, radius, backend)


def search(
    pos: Tensor,
    layout: Layout,
    query: Tensor,
    query_layout: Layout,
    k: int,
    radius: float = math.inf,
    backend: str | None = None,
) -> Neighbours:
    """:func:`ball_query` for points whose values and layouts are already checked."""
    check_positive(k=k)
    if not radius >= 0:
        raise InputError(f"radius must not be negative, but it is {radius}.")
    if query.size(1) != pos.size(1):
        raise InputError(f"query has {query.size(1)} columns but pos has {pos.size(1)}.")
    sizes = layout.extended(query_layout.num_clouds).sizes
    query_sizes = query_layout.extended(layout.num_clouds).sizes
    dtype = torch.promote_types(at_least_float32(pos).dtype, query.dtype)
    index, mask = kernels.select(backend, pos).search(
        pos.detach().to(dtype), sizes, query.detach().to(dtype), query_sizes, k, radius
    )
    return Neighbours(index, mask, is_full=radius == math.inf and min((k, *sizes)) == k)
