"""A k-d tree over each cloud, whose leaves are laid out for vector instructions.

A node is a range of leaves, and splits at the middle of it. No two nodes have the same middle,
so that number identifies the node, and the tree needs no pointers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .runtime import kernel

MAX_DEPTH = 64


class Forest(NamedTuple):
    """The trees of a batch. Leaves are full, but for the last of each cloud."""

    ptr: np.ndarray  # (B + 1,) first point of each cloud.
    leaf_ptr: np.ndarray  # (B + 1,) first leaf of each cloud.
    points: np.ndarray  # (leaves, D, width) coordinates. Padding repeats the last point.
    rows: np.ndarray  # (leaves, width) rows of pos, padded in the same way.
    low: np.ndarray  # (leaves, 2, D) bounding boxes of the two halves of each node.
    high: np.ndarray
    lowest_row: np.ndarray  # (leaves, 2) in each half.


def offsets(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.cumsum([0, *sizes], dtype=np.int64)


def empty_forest(pos: np.ndarray, sizes: Sequence[int], width: int) -> Forest:
    leaf_ptr = offsets([-(-size // width) for size in sizes])
    leaves, dims = leaf_ptr[-1], pos.shape[1]
    return Forest(
        ptr=offsets(sizes),
        leaf_ptr=leaf_ptr,
        points=np.empty((leaves, dims, width), pos.dtype),
        rows=np.empty((leaves, width), np.int64),
        low=np.empty((leaves, 2, dims), pos.dtype),
        high=np.empty((leaves, 2, dims), pos.dtype),
        lowest_row=np.empty((leaves, 2), np.int64),
    )


@kernel()
def grow_trees(start: int, stop: int, pos: np.ndarray, forest: Forest) -> None:
    for cloud in range(start, stop):
        if forest.ptr[cloud + 1] > forest.ptr[cloud]:
            order = np.arange(forest.ptr[cloud], forest.ptr[cloud + 1])
            _split_nodes(pos, order, forest.leaf_ptr[cloud], forest.leaf_ptr[cloud + 1], forest)


@kernel()
def _split_nodes(
    pos: np.ndarray, order: np.ndarray, first_leaf: int, end_leaf: int, forest: Forest
) -> None:
    width = forest.rows.shape[1]
    keys = np.empty(len(order), pos.dtype)
    low, high = np.empty(pos.shape[1], pos.dtype), np.empty(pos.shape[1], pos.dtype)
    pending = [(first_leaf, end_leaf, -1, 0)]
    while pending:
        begin, end, parent, side = pending.pop()
        rows = order[(begin - first_leaf) * width : (end - first_leaf) * width]
        _bound(pos, rows, low, high)
        if parent >= 0:
            forest.lowest_row[parent, side] = rows.min()
            for axis in range(len(low)):
                forest.low[parent, side, axis] = low[axis]
                forest.high[parent, side, axis] = high[axis]
        if end - begin == 1:
            _fill_leaf(pos, rows, forest.points[begin], forest.rows[begin])
            continue
        widest = 0
        for axis in range(len(low)):
            if high[axis] - low[axis] > high[widest] - low[widest]:
                widest = axis
        for slot in range(len(rows)):
            keys[slot] = pos[rows[slot], widest]
        middle = (begin + end) // 2
        _partition(keys, rows, (middle - begin) * width)
        pending.append((middle, end, middle, 1))
        pending.append((begin, middle, middle, 0))


@kernel(fastmath=True)
def _bound(pos: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for axis in range(pos.shape[1]):
        least = most = pos[rows[0], axis]
        for slot in range(len(rows)):
            value = pos[np.uint64(rows[slot]), axis]
            least, most = min(least, value), max(most, value)
        low[axis], high[axis] = least, most


@kernel()
def _fill_leaf(pos: np.ndarray, rows: np.ndarray, points: np.ndarray, index: np.ndarray) -> None:
    for slot in range(len(index)):
        index[slot] = rows[min(slot, len(rows) - 1)]
        for axis in range(len(points)):
            points[axis, slot] = pos[index[slot], axis]


@kernel()
def _partition(keys: np.ndarray, rows: np.ndarray, rank: int) -> None:
    """Quickselect: moves the ``rank`` smallest keys to the front, with their rows.

    Equal keys are ordered by row. That keeps it linear on repeated points, and lets a search
    skip the later copies.
    """
    begin, end, seed = 0, len(rows), len(rows)
    while begin < rank < end:
        seed = (seed * 48271 + 1) % 2147483647
        chosen, last = begin + seed % (end - begin), end - 1
        pivot, pivot_row = keys[chosen], rows[chosen]
        keys[chosen], rows[chosen] = keys[last], rows[last]
        # Always swapping beats a branch that cannot be predicted. Unsigned indices spare
        # Numba's test for negative ones.
        split = np.uint64(begin)
        for slot in range(np.uint64(begin), np.uint64(last)):
            key, row = keys[slot], rows[slot]
            keys[slot], rows[slot] = keys[split], rows[split]
            keys[split], rows[split] = key, row
            split += np.uint64((key < pivot) | ((key == pivot) & (row < pivot_row)))
        keys[last], rows[last] = keys[split], rows[split]
        keys[split], rows[split] = pivot, pivot_row
        if split < rank:
            begin = int(np.int64(split)) + 1
        else:
            end = int(np.int64(split))
