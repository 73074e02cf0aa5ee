"""Farthest point sampling that updates only the leaves which a new sample can affect."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .runtime import as_array, kernel, operator, run_threaded
from .search import squared_gap
from .simd import WIDTH, first_lane, largest, load, maximum, minimum, select, smallest, splat, store
from .tree import Forest, extremes, grow_forest, offsets

_TAKEN = -1.0  # The gap of a sampled point or of padding: below every real one.
_NOBODY = np.iinfo(np.int32).max


def _output(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    return pos.new_empty(sum(counts), dtype=torch.long)


@operator("(Tensor pos, SymInt[] sizes, SymInt[] counts) -> Tensor", _output)
def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    picked, points = _output(pos, sizes, counts), as_array(pos)
    # A step visits every leaf's box and a few leaves' points, so leaves grow as the root.
    width = WIDTH * max(16, round(max((0, *sizes)) ** 0.5 / WIDTH))
    arrays = (points, offsets(sizes), offsets(counts), picked.numpy())
    run_threaded(
        _sample, len(sizes), 4 * width * len(picked), grow_forest(points, sizes, width), *arrays
    )
    return picked


@kernel()
def _sample(
    start: int,
    stop: int,
    forest: Forest,
    pos: np.ndarray,
    ptr: np.ndarray,
    picked_ptr: np.ndarray,
    picked: np.ndarray,
) -> None:
    for cloud in range(start, stop):
        out = picked[picked_ptr[cloud] : picked_ptr[cloud + 1]]
        if len(out):
            out[0] = ptr[cloud] + _farthest_from_centroid(pos[ptr[cloud] : ptr[cloud + 1]])
            _sample_cloud(forest, cloud, out)


@kernel()
def _farthest_from_centroid(pos: np.ndarray) -> int:
    x = y = z = 0.0
    for row in range(len(pos)):
        x, y, z = x + pos[row, 0], y + pos[row, 1], z + pos[row, 2]
    x, y, z = x / len(pos), y / len(pos), z / len(pos)
    farthest, record = 0, -1.0
    for row in range(len(pos)):
        distance = (pos[row, 0] - x) ** 2 + (pos[row, 1] - y) ** 2 + (pos[row, 2] - z) ** 2
        if distance > record:
            farthest, record = row, distance
    return farthest


@kernel()
def _sample_cloud(forest: Forest, cloud: int, out: np.ndarray) -> None:
    """Fills ``out[1:]``. ``gap`` is each point's squared distance to its nearest sample."""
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
    for leaf in range(leaves):
        peak[leaf] = np.inf
        for axis, column in enumerate((xs, ys, zs)):
            low[axis, leaf], high[axis, leaf] = extremes(column, leaf * width, width)

    zero, nobody = splat(gap, 0), splat(rows, _NOBODY)
    latest = 0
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
                peaks = select(1 << lane, splat(gap, largest(most)), peaks)
            store(peak, group, WIDTH, peaks)
            top = maximum(top, peaks)

        # Of the points that have the largest gap, the lowest row wins.
        top, winner = splat(gap, largest(top)), _NOBODY
        for group in range(0, padded, WIDTH):
            tied = load(peak, group, WIDTH) == top
            while tied:
                first = (group + first_lane(tied)) * width
                tied &= tied - 1
                for slot in range(first, first + width, WIDTH):
                    hits = load(gap, slot, WIDTH) == top
                    if hits:
                        lanes = load(rows, slot, WIDTH)
                        row = smallest(select(hits, lanes, nobody))
                        if row < winner:
                            winner = row
                            latest = slot + first_lane(hits & (lanes == splat(rows, row)))
        out[step] = winner
