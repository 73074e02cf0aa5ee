"""Farthest point sampling that updates only the leaves which a new sample can affect."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .runtime import as_array, kernel, operator, run_threaded
from .tree import Forest, empty_forest, grow_trees, offsets

_LEAF = 256
_TAKEN = -1.0  # The gap of a sampled point or of padding: below every real one.


def _output(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    return pos.new_empty(sum(counts), dtype=torch.long)


@operator("(Tensor pos, SymInt[] sizes, SymInt[] counts) -> Tensor", _output)
def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    picked = _output(pos, sizes, counts)
    points = as_array(pos)
    forest = empty_forest(points, sizes, _LEAF)
    gap = np.full(forest.rows.shape, np.inf, points.dtype)
    # Floats that are not negative sort like their bits, and an integer maximum vectorises.
    gap_bits = gap.view(f"i{gap.itemsize}")
    run_threaded(
        _sample_clouds, len(sizes), 100 * points.size + _LEAF * len(picked),
        points, forest, gap, gap_bits, offsets(counts), picked.numpy(),
    )  # fmt: skip
    return picked


@kernel()
def _sample_clouds(
    start: int,
    stop: int,
    pos: np.ndarray,
    forest: Forest,
    gap: np.ndarray,
    gap_bits: np.ndarray,
    picked_ptr: np.ndarray,
    picked: np.ndarray,
) -> None:
    grow_trees(start, stop, pos, forest)
    for cloud in range(start, stop):
        first, end = forest.ptr[cloud], forest.ptr[cloud + 1]
        if first == end:
            continue
        leaves = slice(forest.leaf_ptr[cloud], forest.leaf_ptr[cloud + 1])
        for slot in range((end - first - 1) % _LEAF + 1, _LEAF):
            gap[leaves.stop - 1, slot] = _TAKEN
        out = picked[picked_ptr[cloud] : picked_ptr[cloud + 1]]
        out[0] = first + _farthest_from_centroid(pos[first:end])
        _sample_leaves(
            forest.points[leaves], forest.rows[leaves], gap[leaves], gap_bits[leaves], out
        )


@kernel()
def _farthest_from_centroid(pos: np.ndarray) -> int:
    x = y = z = 0.0
    for row in range(len(pos)):
        x, y, z = x + pos[row, 0], y + pos[row, 1], z + pos[row, 2]
    x, y, z = x / len(pos), y / len(pos), z / len(pos)
    farthest, largest = 0, -1.0
    for row in range(len(pos)):
        distance = (pos[row, 0] - x) ** 2 + (pos[row, 1] - y) ** 2 + (pos[row, 2] - z) ** 2
        if distance > largest:
            farthest, largest = row, distance
    return farthest


@kernel()
def _sample_leaves(
    points: np.ndarray, rows: np.ndarray, gap: np.ndarray, gap_bits: np.ndarray, out: np.ndarray
) -> None:
    """Fills ``out[1:]``. ``gap`` is each point's squared distance to its nearest sample."""
    num_leaves = len(points)
    low, high = _leaf_boxes(points)
    box_gap = np.empty(num_leaves, gap.dtype)
    peak = np.full(num_leaves, np.inf, gap.dtype)  # The largest gap in each leaf.
    peak_bits = peak.view(gap_bits.dtype)
    zero, bits = gap.dtype.type(0), gap_bits.dtype.type
    latest_leaf, latest_slot = divmod(int(np.argmax(rows.ravel() == out[0])), _LEAF)
    for step in range(1, len(out)):
        gap[latest_leaf, latest_slot] = _TAKEN
        x = points[latest_leaf, 0, latest_slot]
        y = points[latest_leaf, 1, latest_slot]
        z = points[latest_leaf, 2, latest_slot]
        for leaf in range(num_leaves):
            box_gap[leaf] = (
                max(low[0, leaf] - x, x - high[0, leaf], zero) ** 2
                + max(low[1, leaf] - y, y - high[1, leaf], zero) ** 2
                + max(low[2, leaf] - z, z - high[2, leaf], zero) ** 2
            )
        box_gap[latest_leaf] = _TAKEN
        for leaf in range(num_leaves):
            if box_gap[leaf] < peak[leaf] or step == 1:
                for slot in range(_LEAF):
                    distance = (
                        (points[leaf, 0, slot] - x) ** 2
                        + (points[leaf, 1, slot] - y) ** 2
                        + (points[leaf, 2, slot] - z) ** 2
                    )
                    gap[leaf, slot] = distance if distance < gap[leaf, slot] else gap[leaf, slot]
                largest = gap_bits[leaf, 0]
                for slot in range(_LEAF):
                    largest = max(largest, gap_bits[leaf, slot])
                peak_bits[leaf] = largest

        largest = peak_bits[0]
        for leaf in range(num_leaves):
            largest = max(largest, peak_bits[leaf])
        # Row and slot share one integer, so that one minimum finds the lowest row and its slot.
        winner = np.iinfo(np.int64).max
        for leaf in range(num_leaves):
            if peak_bits[leaf] == bits(largest):
                leader = winner
                for slot in range(_LEAF):
                    key = rows[leaf, slot] * _LEAF + slot
                    leader = min(leader, key if gap_bits[leaf, slot] == largest else winner)
                if leader < winner:
                    winner, latest_leaf = leader, leaf
        out[step], latest_slot = divmod(winner, _LEAF)


@kernel(fastmath=True)
def _leaf_boxes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.empty((3, len(points)), points.dtype), np.empty((3, len(points)), points.dtype)
    for leaf in range(len(points)):
        for axis in range(3):
            least = most = points[leaf, axis, 0]
            for slot in range(_LEAF):
                value = points[leaf, axis, slot]
                least, most = min(least, value), max(most, value)
            low[axis, leaf], high[axis, leaf] = least, most
    return low, high
