"""kNN and ball query, as one descent of a k-d tree."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .runtime import as_array, kernel, operator, run_threaded
from .tree import MAX_DEPTH, Forest, empty_forest, grow_trees, offsets

_LEAF = 32
_NOBODY = np.iinfo(np.int64).max  # Loses every tie, so that a ball includes its boundary.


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
    points, queries = as_array(pos), as_array(query)
    forest = empty_forest(points, sizes, _LEAF)
    run_threaded(grow_trees, len(sizes), 100 * points.size, points, forest)
    limit = as_array(pos.new_full((1,), radius).square())[0]
    run_threaded(
        _search_trees, len(queries), 100 * k * queries.size,
        forest, queries, offsets(query_sizes), limit, index.numpy(), mask.numpy(),
    )  # fmt: skip
    return index, mask


@kernel()
def _search_trees(
    start: int,
    stop: int,
    forest: Forest,
    queries: np.ndarray,
    query_ptr: np.ndarray,
    limit: float,
    index: np.ndarray,
    mask: np.ndarray,
) -> None:
    ptr, leaf_ptr, points, rows, low, high, lowest_row = forest
    k, dims = index.shape[1], queries.shape[1]
    best, best_row = np.empty(k, queries.dtype), np.empty(k, np.int64)
    distance = np.empty(_LEAF, queries.dtype)
    candidates = np.empty(_LEAF + 1, np.uint64)
    # The halves still to visit: their leaves and lowest row, and the distance to their box.
    pending = np.empty((MAX_DEPTH, 3), np.int64)
    pending_gap = np.empty(MAX_DEPTH, queries.dtype)
    zero = queries.dtype.type(0)
    cloud = 0
    for q in range(start, stop):
        while query_ptr[cloud + 1] <= q:
            cloud += 1
        size = ptr[cloud + 1] - ptr[cloud]
        found, worst, worst_row = 0, limit, _NOBODY
        pending[0, 0], pending[0, 1], pending[0, 2] = leaf_ptr[cloud], leaf_ptr[cloud + 1], 0
        pending_gap[0] = zero
        depth = 1 if size else 0
        while depth:
            depth -= 1
            begin, end = pending[depth, 0], pending[depth, 1]
            if not _precedes(pending_gap[depth], pending[depth, 2], worst, worst_row):
                continue
            if end - begin > 1:
                middle = (begin + end) // 2
                left = right = zero
                for axis in range(dims):
                    at = queries[q, axis]
                    left += max(low[middle, 0, axis] - at, at - high[middle, 0, axis], zero) ** 2
                    right += max(low[middle, 1, axis] - at, at - high[middle, 1, axis], zero) ** 2
                top = int(left <= right)  # The nearer half is visited first.
                a, b = depth + top, depth + 1 - top
                pending[a, 0], pending[a, 1], pending[a, 2] = begin, middle, lowest_row[middle, 0]
                pending[b, 0], pending[b, 1], pending[b, 2] = middle, end, lowest_row[middle, 1]
                pending_gap[a], pending_gap[b] = left, right
                depth += 2
                continue

            for slot in range(_LEAF):
                distance[slot] = zero
            for axis in range(dims):
                at = queries[q, axis]
                for slot in range(_LEAF):
                    distance[slot] += (points[begin, axis, slot] - at) ** 2
            count = 0
            for slot in range(min(_LEAF, size - (begin - leaf_ptr[cloud]) * _LEAF)):
                candidates[np.uint64(count)] = slot
                count += distance[slot] <= worst
            for candidate in range(count):
                gap, row = distance[candidates[candidate]], rows[begin, candidates[candidate]]
                if _precedes(gap, row, worst, worst_row):
                    found = min(found + 1, k)
                    _insert(best, best_row, found - 1, gap, row)
                    if found == k:
                        worst, worst_row = best[k - 1], best_row[k - 1]

        spare_row = ptr[cloud] if size else 0
        for slot in range(k):
            index[q, slot] = best_row[slot] if slot < found else spare_row
            mask[q, slot] = slot < found


@kernel(inline="always")
def _precedes(gap: float, row: int, other_gap: float, other_row: int) -> bool:
    return (gap < other_gap) | ((gap == other_gap) & (row < other_row))


@kernel()
def _insert(best: np.ndarray, best_row: np.ndarray, last: int, gap: float, row: int) -> None:
    """Adds a point to the sorted lists, whose slot ``last`` it may overwrite."""
    one, slot = np.uint64(1), np.uint64(last)
    while slot and _precedes(gap, row, best[slot - one], best_row[slot - one]):
        best[slot], best_row[slot] = best[slot - one], best_row[slot - one]
        slot -= one
    best[slot], best_row[slot] = gap, row
