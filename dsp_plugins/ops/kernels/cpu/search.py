"""kNN and ball query. Sixteen nearby queries descend a k-d tree together, one to a lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .runtime import as_array, kernel, operator, run_threaded
from .simd import WIDTH, count_lanes, load, maximum, select, splat, store
from .tree import Forest, grow_forest

_MAX_DEPTH = 64
_NOBODY = np.iinfo(np.int32).max  # Loses every tie, so that a ball includes its boundary.


def _outputs(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    shape = (query.size(0), k)
    return query.new_empty(shape, dtype=torch.long), query.new_empty(shape, dtype=torch.bool)


@operator(
    "(Tensor pos, SymInt[] sizes, Tensor query, SymInt[] query_sizes, SymInt k, float radius)"
    " -> (Tensor, Tensor)",
    _outputs,
)
def search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    index, mask = _outputs(pos, sizes, query, query_sizes, k, radius)
    forest = groups = grow_forest(as_array(pos), sizes, WIDTH)
    if not query.is_set_to(pos) or query_sizes != sizes:
        groups = grow_forest(as_array(query), query_sizes, WIDTH)
    limit = as_array(pos.new_full((1,), radius).square())[0]
    work = 100 * k * query.numel()
    run_threaded(_search, len(groups.low), work, forest, groups, limit, index.numpy(), mask.numpy())
    return index, mask


@kernel()
def _search(
    start: int,
    stop: int,
    forest: Forest,
    groups: Forest,
    limit: float,
    index: np.ndarray,
    mask: np.ndarray,
) -> None:
    k, dims = index.shape[1], len(forest.points)
    queries = np.empty((dims, WIDTH), forest.points.dtype)
    best, best_row = np.empty((k, WIDTH), queries.dtype), np.empty((k, WIDTH), np.int32)
    scratch = (
        np.empty((_MAX_DEPTH, 3), np.int64),
        np.empty((_MAX_DEPTH, WIDTH), queries.dtype),
        np.empty((WIDTH, WIDTH), queries.dtype),
        np.empty(WIDTH, np.int32),
    )
    cloud = 0
    for group in range(start, stop):
        while groups.leaf_ptr[cloud + 1] <= group:
            cloud += 1
        for axis in range(dims):
            lanes = load(groups.points, axis * groups.points.shape[1] + group * WIDTH, WIDTH)
            store(queries, axis * WIDTH, WIDTH, lanes)
        best[:], best_row[:] = limit, _NOBODY
        spare_row = 0
        if forest.sizes[cloud]:
            _descend(forest, cloud, queries, best, best_row, *scratch)
            spare_row = forest.rows[forest.leaf_ptr[cloud] * WIDTH]
        for lane in range(WIDTH):  # Padding writes its original's result again.
            q = np.uint32(groups.rows[group * WIDTH + lane])
            for slot in range(k):
                row = best_row[slot, lane]
                index[q, slot], mask[q, slot] = spare_row if row == _NOBODY else row, row != _NOBODY


@kernel()
def _descend(
    forest: Forest,
    cloud: int,
    queries: np.ndarray,
    best: np.ndarray,
    best_row: np.ndarray,
    pending: np.ndarray,
    pending_gap: np.ndarray,
    distances: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """``pending`` holds the halves still to visit: their leaves and their lowest row."""
    _, sizes, leaf_ptr, points, rows, low, high, lowest_row = forest
    dims, k, zero = len(queries), len(best), splat(best, 0)
    end_slot = leaf_ptr[cloud] * WIDTH + sizes[cloud]
    pending[0, 0], pending[0, 1], pending[0, 2] = leaf_ptr[cloud], leaf_ptr[cloud + 1], 0
    store(pending_gap, 0, WIDTH, zero)
    depth, filled = 1, 0
    while depth:
        depth -= 1
        begin, end = pending[depth, 0], pending[depth, 1]
        worst = load(best, (k - 1) * WIDTH, WIDTH)
        worst_row = load(best_row, (k - 1) * WIDTH, WIDTH)
        gap = load(pending_gap, depth * WIDTH, WIDTH)
        active = _precedes(gap, splat(rows, pending[depth, 2]), worst, worst_row)
        if not active:
            continue

        if end - begin > 1:
            middle = np.uint64((begin + end) // 2)
            left = right = zero
            for axis in range(dims):
                at = load(queries, axis * WIDTH, WIDTH)
                left = left + squared_gap(
                    at, splat(low, low[middle, 0, axis]), splat(low, high[middle, 0, axis]), zero
                )
                right = right + squared_gap(
                    at, splat(low, low[middle, 1, axis]), splat(low, high[middle, 1, axis]), zero
                )
            # The half that more of the queries prefer goes on top.
            top = int(count_lanes(active & (left < right)) >= count_lanes(active & (right < left)))
            a, b = np.uint64(depth + top), np.uint64(depth + 1 - top)
            pending[a, 0], pending[a, 1], pending[a, 2] = begin, middle, lowest_row[middle, 0]
            pending[b, 0], pending[b, 1], pending[b, 2] = middle, end, lowest_row[middle, 1]
            store(pending_gap, a * WIDTH, WIDTH, left)
            store(pending_gap, b * WIDTH, WIDTH, right)
            depth += 2
            continue

        count = 0
        for slot in range(np.uint64(begin * WIDTH), np.uint64(min(end * WIDTH, end_slot))):
            distance = zero
            for axis in range(dims):
                offset = load(queries, axis * WIDTH, WIDTH) - splat(points, points[axis, slot])
                distance = distance + offset * offset
            store(distances, count * WIDTH, WIDTH, distance)
            candidates[np.uint64(count)] = rows[slot]
            count += (distance <= worst) != 0
        for candidate in range(count):
            filled = min(filled + 1, k)
            distance = load(distances, candidate * WIDTH, WIDTH)
            _insert(best, best_row, filled, distance, splat(rows, candidates[candidate]))


@kernel(inline="always")
def squared_gap(at: Any, low: Any, high: Any, zero: Any) -> Any:
    """The squared distance from ``at`` to the interval from ``low`` to ``high``."""
    gap = maximum(maximum(low - at, at - high), zero)
    return gap * gap


@kernel(inline="always")
def _precedes(gap: Any, row: Any, other_gap: Any, other_row: Any) -> int:
    return (gap < other_gap) | ((gap == other_gap) & (row < other_row))


@kernel(inline="always")
def _insert(best: np.ndarray, best_row: np.ndarray, count: int, gap: Any, row: Any) -> None:
    """Passes a point along the first ``count`` slots of each lane's sorted list."""
    before, before_row = gap, row
    for slot in range(0, count * WIDTH, WIDTH):
        held, held_row = load(best, slot, WIDTH), load(best_row, slot, WIDTH)
        moves = _precedes(gap, row, held, held_row)
        store(best, slot, WIDTH, select(moves, before, held))
        store(best_row, slot, WIDTH, select(moves, before_row, held_row))
        before, before_row = select(moves, held, gap), select(moves, held_row, row)
