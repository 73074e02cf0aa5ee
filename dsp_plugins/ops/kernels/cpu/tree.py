"""A k-d tree for each cloud, stored as a reordering of its points.

A node is a range of leaves, and splits at the middle of it. No two nodes have the same middle,
so that number identifies the node, and the tree needs no pointers.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch

from .runtime import kernel, run_threaded
from .simd import WIDTH, largest, load, maximum, minimum, smallest

# The halves of a node go to different threads if it has at least this many points.
_WORTH_SHARING = 1 << 14


class Forest(NamedTuple):
    """The trees of a batch. Each cloud is padded to whole leaves, with copies of a point."""

    width: int  # The number of slots in a leaf. A slot holds one point.
    sizes: np.ndarray  # (B,)
    leaf_ptr: np.ndarray  # (B + 1,) first leaf of each cloud.
    points: np.ndarray  # (D, slots) coordinates.
    rows: np.ndarray  # (slots,) the row of pos in each slot.
    low: np.ndarray  # (leaves, 2, D) bounding boxes of the two halves of each node.
    high: np.ndarray
    lowest_row: np.ndarray  # (leaves, 2) the lowest row of pos in each half.


def offsets(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Returns the first row of each cloud, then the number of rows."""
    return np.array([0, *accumulate(sizes)], np.int64)


def grow_forest(pos: np.ndarray, sizes: Sequence[int], width: int) -> Forest:
    """Builds the trees of clouds of the given sizes, with ``width`` points in each leaf."""
    leaf_ptr = offsets([-(-size // width) for size in sizes])
    leaves, dims = leaf_ptr[-1], pos.shape[1]
    forest = Forest(
        width,
        sizes=np.array(sizes, np.int64),
        leaf_ptr=leaf_ptr,
        # An odd number of leaves keeps the rows from competing for the same cache lines.
        points=np.empty((dims, (leaves | 1) * width), pos.dtype),
        rows=np.empty(leaves * width, np.int32),
        low=np.empty((leaves, 2, dims), pos.dtype),
        high=np.empty((leaves, 2, dims), pos.dtype),
        lowest_row=np.empty((leaves, 2), np.int32),
    )
    _fill(pos, forest)
    # A job is a node's first and last leaf, and its number of points.
    jobs = [(leaf_ptr[n], leaf_ptr[n + 1], size) for n, size in enumerate(sizes) if size > width]
    while jobs:
        recurse = len(jobs) >= torch.get_num_threads() or len(pos) < _WORTH_SHARING * len(jobs)
        run_threaded(_split, len(jobs), 200 * pos.size, np.array(jobs), recurse, forest)
        jobs = [] if recurse else [half for job in jobs for half in _halves(*job, width)]
    return forest


def _halves(begin: int, end: int, size: int, width: int) -> list[tuple[int, int, int]]:
    middle = (begin + end) // 2
    left = (middle - begin) * width
    return [job for job in ((begin, middle, left), (middle, end, size - left)) if job[2] > width]


@kernel(inline="always")
def squared_gap(at: Any, low: Any, high: Any, zero: Any) -> Any:
    """Computes the squared distance from ``at`` to the interval from ``low`` to ``high``."""
    gap = maximum(maximum(low - at, at - high), zero)
    return gap * gap


@kernel()
def _fill(pos: np.ndarray, forest: Forest) -> None:
    """Copies the points into the forest's slots, in their original order."""
    first = 0
    for cloud, size in enumerate(forest.sizes):
        start, stop = forest.leaf_ptr[cloud : cloud + 2] * forest.width
        rows = forest.rows[start:stop]
        for slot in range(len(rows)):
            rows[slot] = first + min(slot, size - 1)
        for axis in range(pos.shape[1]):
            column = forest.points[axis, start:stop]
            for slot in range(len(rows)):
                column[slot] = pos[np.uint32(rows[slot]), axis]
        first += size


@kernel()
def _split(start: int, stop: int, jobs: np.ndarray, recurse: bool, forest: Forest) -> None:
    """Splits each job's node along its widest axis and, if ``recurse``, all nodes below it."""
    width, _, _, points, rows, low, high, lowest_row = forest
    dims = len(points)
    most = jobs[start:stop, 2].max()
    keys, value_buffer = np.empty(most, np.int64), np.empty(most, points.dtype)
    row_buffer = np.empty(most, np.int32)
    for job in range(start, stop):
        pending = [(jobs[job, 0], jobs[job, 1], jobs[job, 2], -1)]
        while pending:
            begin, end, size, axis = pending.pop()
            first, middle = begin * width, (begin + end) // 2
            left = (middle - begin) * width
            if axis < 0:
                axis = _bound(points, first, size, low, high, middle, 0)
            _halve(points[axis], first, size, left, keys)
            for column in range(dims):
                _reorder(points[column], first, size, keys, value_buffer, end * width)
            _reorder(rows, first, size, keys, row_buffer, end * width)
            for side, (a, b, count) in enumerate(
                ((begin, middle, left), (middle, end, size - left))
            ):
                axis = _bound(points, a * width, count, low, high, middle, side)
                lowest_row[middle, side] = extremes(rows, a * width, count)[0]
                if recurse and count > width:
                    pending.append((a, b, count, axis))


@kernel()
def extremes(values: np.ndarray, first: int, count: int) -> tuple[float, float]:
    """Finds the least and greatest of ``count`` values. Padding after them must repeat one."""
    least = most = load(values, first, WIDTH)
    for slot in range(first + WIDTH, first + count, WIDTH):
        lanes = load(values, slot, WIDTH)
        least, most = minimum(least, lanes), maximum(most, lanes)
    return smallest(least), largest(most)


@kernel()
def _bound(
    points: np.ndarray,
    first: int,
    count: int,
    low: np.ndarray,
    high: np.ndarray,
    node: int,
    side: int,
) -> int:
    """Records the bounding box of one half of a node, and returns its widest axis."""
    widest, span = 0, -1.0
    for axis in range(len(points)):
        least, most = extremes(points, axis * points.shape[1] + first, count)
        low[node, side, axis], high[node, side, axis] = least, most
        if most - least > span:
            widest, span = axis, most - least
    return widest


@kernel()
def _halve(column: np.ndarray, first: int, size: int, rank: int, keys: np.ndarray) -> None:
    """Leaves in the low bits of ``keys`` an order whose first ``rank`` slots are the smallest.

    Any order would make a correct tree, so float32 serves for the keys.
    """
    for slot in range(size):
        bits = np.int64(np.float32(column[np.uint64(first + slot)] - column[first]).view(np.int32))
        keys[slot] = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | slot
    # Quickselect. Always swapping beats a branch that cannot be predicted, and unsigned indices
    # avoid Numba's test for negative ones.
    begin, end, seed = 0, size, np.uint32(size)
    while begin < rank < end:
        seed = np.uint32(seed * 1664525 + 1013904223)
        chosen, last = begin + ((np.int64(seed) * (end - begin)) >> 32), end - 1
        pivot, keys[chosen] = keys[chosen], keys[last]
        split = np.uint64(begin)
        for place in range(np.uint64(begin), np.uint64(last)):
            key = keys[place]
            keys[place], keys[split] = keys[split], key
            split += np.uint64(key < pivot)
        keys[last], keys[split] = keys[split], pivot
        landed = int(np.int64(split))
        begin, end = (landed + 1, end) if landed < rank else (begin, landed)


@kernel()
def _reorder(
    values: np.ndarray, first: int, size: int, keys: np.ndarray, buffer: np.ndarray, end: int
) -> None:
    """Puts ``size`` values in the order of ``keys``, and pads up to ``end`` with the last."""
    own = values[first:end]
    for slot in range(size):
        buffer[slot] = own[np.uint32(keys[slot])]
    for slot in range(size):
        own[slot] = buffer[slot]
    for slot in range(size, len(own)):
        own[slot] = buffer[size - 1]
