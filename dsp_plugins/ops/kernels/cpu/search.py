"""kNN and ball query. Sixteen nearby queries descend a k-d tree together, each in a SIMD lane.

Candidates are ranked by (squared distance, row). To find the first rows in a ball in place of the
nearest, every point inside the ball is ranked as if it were at distance 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ..registration import SEARCH_ARGUMENTS, operator, search_outputs
from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, count_lanes, load, select, splat, store
from .tree import Forest, grow_forest, squared_gap

_MAX_DEPTH = 64
# The row in an empty slot. It loses every tie, so that a ball includes its boundary.
_NO_ROW = np.iinfo(np.int32).max


@operator(f"({SEARCH_ARGUMENTS}, float radius) -> (Tensor, Tensor)", search_outputs)
def search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    index, mask = search_outputs(pos, sizes, query, query_sizes, k)
    limit = float(pos.new_full((), radius).square())
    _fill_slots(pos, sizes, query, query_sizes, (0, limit), False, index, mask)
    return index, mask


@operator(f"({SEARCH_ARGUMENTS}, float inner, float outer) -> (Tensor, Tensor)", search_outputs)
def first_in_ball(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    inner: float,
    outer: float,
) -> tuple[Tensor, Tensor]:
    index, mask = search_outputs(pos, sizes, query, query_sizes, k)
    _fill_slots(pos, sizes, query, query_sizes, (inner, outer), True, index, mask)
    return index, mask


def _fill_slots(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    squared_radii: tuple[float, float],
    by_row: bool,
    index: Tensor,
    mask: Tensor,
) -> None:
    points = as_array(pos)
    # The leaves of a tree over the queries are groups of sixteen that lie close together.
    forest = groups = grow_forest(points, sizes, WIDTH)
    if not query.is_set_to(pos) or query_sizes != sizes:
        groups = grow_forest(as_array(query), query_sizes, WIDTH)
    limits = np.array(squared_radii, points.dtype)
    work = 100 * index.size(1) * query.numel()
    outputs = index.numpy(), mask.numpy()
    run_threaded(_search, len(groups.low), work, forest, groups, limits, by_row, *outputs)


@kernel()
def _search(
    start: int,
    stop: int,
    forest: Forest,
    groups: Forest,
    limits: np.ndarray,
    by_row: bool,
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
        best[:], best_row[:] = 0 if by_row else limits[1], _NO_ROW
        padding_row = 0
        if forest.sizes[cloud]:
            _descend(forest, cloud, queries, limits, by_row, best, best_row, *scratch)
            padding_row = forest.rows[forest.leaf_ptr[cloud] * WIDTH]
        for lane in range(WIDTH):  # A padding lane repeats a query, and writes the same result.
            q = np.uint32(groups.rows[group * WIDTH + lane])
            for slot in range(k):
                row = best_row[slot, lane]
                index[q, slot], mask[q, slot] = (
                    padding_row if row == _NO_ROW else row,
                    row != _NO_ROW,
                )


@kernel()
def _descend(
    forest: Forest,
    cloud: int,
    queries: np.ndarray,
    limits: np.ndarray,
    by_row: bool,
    best: np.ndarray,
    best_row: np.ndarray,
    pending: np.ndarray,
    pending_gap: np.ndarray,
    distances: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Fills ``best`` and ``best_row`` with the sorted neighbours of one group of queries.

    ``pending`` is the stack of nodes to visit: each one's range of leaves and its lowest row.
    ``pending_gap`` holds the queries' squared distances to their boxes.
    """
    _, sizes, leaf_ptr, points, rows, low, high, lowest_row = forest
    dims, k, zero = len(queries), len(best), splat(best, 0)
    inner, outer, infinity = splat(best, limits[0]), splat(best, limits[1]), splat(best, np.inf)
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
            if by_row:
                left = select(left < outer, zero, infinity)
                right = select(right < outer, zero, infinity)
            # The half that is nearer for more queries goes first, or else that with the lowest row.
            votes = count_lanes(active & (left < right)) - count_lanes(active & (right < left))
            top = int(2 * votes + (lowest_row[middle, 0] < lowest_row[middle, 1]) > 0)
            a, b = np.uint64(depth + top), np.uint64(depth + 1 - top)
            pending[a, 0], pending[a, 1], pending[a, 2] = begin, middle, lowest_row[middle, 0]
            pending[b, 0], pending[b, 1], pending[b, 2] = middle, end, lowest_row[middle, 1]
            store(pending_gap, a * WIDTH, WIDTH, left)
            store(pending_gap, b * WIDTH, WIDTH, right)
            depth += 2
            continue

        count = 0
        for first in range(begin * WIDTH, min(end * WIDTH, end_slot), 4):
            for step, distance in enumerate(_distances_to_four(queries, points, first)):
                row = rows[np.uint64(first + step)]
                if by_row:
                    inside = (distance < outer) & ((inner <= distance) | (distance == zero))
                    distance = select(inside, zero, infinity)
                store(distances, count * WIDTH, WIDTH, distance)
                candidates[np.uint64(count)] = row
                improves = _precedes(distance, splat(rows, row), worst, worst_row) != 0
                count += improves & (first + step < end_slot)
        for candidate in range(count):
            filled = min(filled + 1, k)
            distance = load(distances, candidate * WIDTH, WIDTH)
            _insert(best, best_row, filled, distance, splat(rows, candidates[candidate]))


@kernel(inline="always")
def _distances_to_four(queries: np.ndarray, points: np.ndarray, slot: int) -> tuple[Any, ...]:
    """Computes four points' squared distances together, so that no sum waits for another."""
    a = b = c = d = splat(points, 0)
    for axis in range(len(queries)):
        at = load(queries, axis * WIDTH, WIDTH)
        to_a = at - splat(points, points[axis, np.uint64(slot)])
        to_b = at - splat(points, points[axis, np.uint64(slot + 1)])
        to_c = at - splat(points, points[axis, np.uint64(slot + 2)])
        to_d = at - splat(points, points[axis, np.uint64(slot + 3)])
        a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
    return a, b, c, d


@kernel(inline="always")
def _precedes(gap: Any, row: Any, other_gap: Any, other_row: Any) -> int:
    """Returns the mask of the lanes where (gap, row) ranks before the other pair."""
    return (gap < other_gap) | ((gap == other_gap) & (row < other_row))


@kernel(inline="always")
def _insert(best: np.ndarray, best_row: np.ndarray, count: int, gap: Any, row: Any) -> None:
    """Inserts a point into each lane's sorted list, of which ``count`` slots are in use."""
    slot = (count - 1) * WIDTH
    held, held_row = load(best, slot, WIDTH), load(best_row, slot, WIDTH)
    moves = _precedes(gap, row, held, held_row)
    while slot and moves:  # From the far end, until the point has found its place in every lane.
        nearer, nearer_row = load(best, slot - WIDTH, WIDTH), load(best_row, slot - WIDTH, WIDTH)
        passes = _precedes(gap, row, nearer, nearer_row)
        store(best, slot, WIDTH, select(passes, nearer, select(moves, gap, held)))
        store(best_row, slot, WIDTH, select(passes, nearer_row, select(moves, row, held_row)))
        slot, held, held_row, moves = slot - WIDTH, nearer, nearer_row, passes
    store(best, slot, WIDTH, select(moves, gap, held))
    store(best_row, slot, WIDTH, select(moves, row, held_row))
