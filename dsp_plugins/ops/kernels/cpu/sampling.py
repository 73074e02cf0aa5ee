"""Farthest point sampling that updates only the leaves which a new sample can affect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...execution import HAS_WIDE_VECTORS
from ..registration import SAMPLE_ARGUMENTS, operator, sample_output
from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, first_lane, largest, load, maximum, minimum, select, splat, store
from .tree import Forest, extremes, grow_forest, offsets, squared_gap

_TAKEN = -1.0  # The gap of a sampled point or of padding. It is below every real gap.
_SMALLEST_LEAF = 256 if HAS_WIDE_VECTORS else 64
_NO_ROW = np.iinfo(np.int32).max


@operator(f"({SAMPLE_ARGUMENTS}) -> Tensor", sample_output)
def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    points = as_array(pos)
    return _sample_clouds(points, sizes, counts, _farthest_from_centroid(points, offsets(sizes)))


@operator(f"({SAMPLE_ARGUMENTS}, Tensor starts) -> Tensor", sample_output)
def sample_from(pos: Tensor, sizes: Sequence[int], counts: Sequence[int], starts: Tensor) -> Tensor:
    return _sample_clouds(as_array(pos), sizes, counts, as_array(starts))


def _sample_clouds(
    points: np.ndarray, sizes: Sequence[int], counts: Sequence[int], starts: np.ndarray
) -> Tensor:
    # A step visits every leaf's box and a few leaves' points, so a leaf holds about √n points.
    width = max(_SMALLEST_LEAF, WIDTH * round(max((0, *sizes)) ** 0.5 / WIDTH))
    forest, picked = grow_forest(points, sizes, width), np.empty(sum(counts), np.int64)
    arrays = (offsets(sizes), starts, offsets(counts), picked)
    run_threaded(_sample, len(sizes), 1000 * len(picked), forest, *arrays)
    return torch.from_numpy(picked)


@kernel()
def _sample(
    start: int,
    stop: int,
    forest: Forest,
    ptr: np.ndarray,
    starts: np.ndarray,
    picked_ptr: np.ndarray,
    picked: np.ndarray,
) -> None:
    for cloud in range(start, stop):
        out = picked[picked_ptr[cloud] : picked_ptr[cloud + 1]]
        if len(out):
            out[0] = ptr[cloud] + starts[cloud]
            count = _sample_cloud(forest, cloud, out)
            if count < len(out):
                _append_unused_rows(out, count, ptr[cloud], forest.sizes[cloud])


@kernel()
def _farthest_from_centroid(pos: np.ndarray, ptr: np.ndarray) -> np.ndarray:
    """Returns the index of that point within each cloud."""
    farthest = np.zeros(len(ptr) - 1, np.int64)
    for cloud in range(len(farthest)):
        own = pos[ptr[cloud] : ptr[cloud + 1]]
        x = y = z = 0.0
        for row in range(len(own)):
            x, y, z = x + own[row, 0], y + own[row, 1], z + own[row, 2]
        size, record = max(len(own), 1), -1.0
        x, y, z = x / size, y / size, z / size
        for row in range(len(own)):
            distance = (own[row, 0] - x) ** 2 + (own[row, 1] - y) ** 2 + (own[row, 2] - z) ** 2
            if distance > record:
                farthest[cloud], record = row, distance
    return farthest


@kernel()
def _append_unused_rows(out: np.ndarray, count: int, first: int, size: int) -> None:
    """Fills ``out[count:]`` with the lowest rows of the cloud that are not in ``out[:count]``."""
    used = np.zeros(size, np.bool_)
    for row in out[:count]:
        used[row - first] = True
    for row in range(size):
        if count < len(out) and not used[row]:
            out[count] = first + row
            count += 1


@kernel()
def _sample_cloud(forest: Forest, cloud: int, out: np.ndarray) -> int:
    """Fills ``out[1:]`` until only duplicates of samples are left, and returns the sample count.

    A point's gap is its squared distance to the nearest sample.
    """
    width, leaves = forest.width, forest.leaf_ptr[cloud + 1] - forest.leaf_ptr[cloud]
    own = slice(forest.leaf_ptr[cloud] * width, forest.leaf_ptr[cloud + 1] * width)
    xs, ys, zs, rows = (
        forest.points[0][own],
        forest.points[1][own],
        forest.points[2][own],
        forest.rows[own],
    )
    gap = np.full(len(rows), np.inf, xs.dtype)
    gap[forest.sizes[cloud] :] = _TAKEN

    padded = -(-leaves // WIDTH) * WIDTH
    low, high = np.zeros((3, padded), xs.dtype), np.zeros((3, padded), xs.dtype)
    peak = np.full(padded, _TAKEN, xs.dtype)  # The largest gap in each leaf.
    peak_slot = np.full(padded, -1, np.int64)  # The slot that has it, or -1 until that is needed.
    for leaf in range(leaves):
        peak[leaf] = np.inf
        for axis, column in enumerate((xs, ys, zs)):
            low[axis, leaf], high[axis, leaf] = extremes(column, leaf * width, width)

    zero, latest = splat(gap, 0), 0
    while rows[latest] != out[0]:
        latest += 1
    for step in range(1, len(out)):
        gap[latest] = _TAKEN
        x, y, z = splat(gap, xs[latest]), splat(gap, ys[latest]), splat(gap, zs[latest])
        own_leaf, top = latest // width, splat(gap, _TAKEN)
        for group in range(0, padded, WIDTH):
            box_gap = zero
            for axis, at in enumerate((x, y, z)):
                edge = axis * padded + group
                box_gap = box_gap + squared_gap(
                    at, load(low, edge, WIDTH), load(high, edge, WIDTH), zero
                )
            touched = box_gap < load(peak, group, WIDTH)
            touched |= (1 << (own_leaf - group)) if group <= own_leaf < group + WIDTH else 0
            peaks = load(peak, group, WIDTH)
            while touched:
                lane = first_lane(touched)
                touched &= touched - 1
                most = splat(gap, _TAKEN)
                for slot in range((group + lane) * width, (group + lane + 1) * width, WIDTH):
                    dx, dy = load(xs, slot, WIDTH) - x, load(ys, slot, WIDTH) - y
                    dz = load(zs, slot, WIDTH) - z
                    nearer = minimum(dx * dx + dy * dy + dz * dz, load(gap, slot, WIDTH))
                    store(gap, slot, WIDTH, nearer)
                    most = maximum(most, nearer)
                peak_slot[group + lane] = -1
                peaks = select(1 << lane, splat(gap, largest(most)), peaks)
            store(peak, group, WIDTH, peaks)
            top = maximum(top, peaks)

        # Of the points that have the largest gap, the lowest row wins.
        largest_gap, winner = largest(top), _NO_ROW
        if largest_gap <= 0:
            return step
        top = splat(gap, largest_gap)
        for group in range(0, padded, WIDTH):
            tied = load(peak, group, WIDTH) == top
            while tied:
                leaf = group + first_lane(tied)
                tied &= tied - 1
                if peak_slot[leaf] < 0:
                    peak_slot[leaf] = _lowest_row_at(top, gap, rows, leaf * width, width)
                if rows[peak_slot[leaf]] < winner:
                    latest = peak_slot[leaf]
                    winner = rows[latest]
        out[step] = winner
    return len(out)


@kernel(inline="always")
def _lowest_row_at(value: Any, gap: np.ndarray, rows: np.ndarray, first: int, count: int) -> int:
    """Returns the slot of the lowest row whose gap is ``value``, among ``count`` slots."""
    lowest, found = _NO_ROW, first
    for slot in range(first, first + count, WIDTH):
        hits = load(gap, slot, WIDTH) == value
        while hits:
            hit = slot + first_lane(hits)
            hits &= hits - 1
            if rows[hit] < lowest:
                lowest, found = rows[hit], hit
    return found
