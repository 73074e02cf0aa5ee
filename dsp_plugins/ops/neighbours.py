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
from .layout import Layout
from .precision import at_least_float32


@dataclass(frozen=True)
class Edges:
    """Edges in order of their centre. Those of centre ``i`` are ``ptr[i]`` to ``ptr[i + 1]``.

    Attributes:
        mask: (E, 1), false for edges that only keep the shapes fixed. ``None`` if there are none.
        common_size: Their number, if all centres have as many.
    """

    neighbour: Tensor
    centre: Tensor
    ptr: Tensor
    mask: Tensor | None = None
    common_size: int | None = None


@dataclass(frozen=True)
class Neighbours:
    """The neighbours of each query: nearest first, and equal distances by lower index.

    Attributes:
        index: (Q, k) rows of ``pos``. Spare slots hold a valid row too.
        mask: (Q, k), false for the spare slots.
        is_full: Whether it is known, without reading ``mask``, that no slot is spare.
    """

    index: Tensor
    mask: Tensor
    is_full: bool = False

    def edges(self) -> Edges:
        """Spare slots are left out where that is free. Elsewhere they are masked."""
        return self._all_slots() if self._keeps_slots else self._filled_slots()

    def edge_index(self) -> Tensor:
        """The graph as PyG has it: neighbours in row 0, queries in row 1, no spare slots."""
        edges = self._all_slots() if self.is_full else self._filled_slots()
        return torch.stack([edges.neighbour, edges.centre])

    def to_slots(self, edge_values: Tensor) -> Tensor:
        """Spreads (E, C) values of :meth:`edges` over (Q, k, C), with zeros in spare slots."""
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
        pos: (P, D) points. D is free, so features can be searched too.
        k: Slots for each query.
        batch: (P,) sorted cloud of each point. By default there is one cloud.
        query: (Q, D) points to search around. By default ``pos``: a point is its own neighbour.
        query_batch: (Q,) sorted cloud of each query.
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read from the device.
        query_sizes: The same for ``query_batch``.
        backend: ``"numba"`` (a CPU's default), ``"torch"``, ``"triton"`` or ``"torch_cluster"``.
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
    """Finds the ``k`` nearest points within ``radius`` of each query, the boundary included.

    The other arguments are those of :func:`knn`.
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
