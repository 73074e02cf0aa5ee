"""The ``triton`` back end. Its kernels compile on first use, so installing needs no compiler."""

import math
from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..execution import on_device_of
from ..layout import Layout
from . import portable_scenes as scenes
from .gpu_maximum import gather_max
from .portable import (
    first_in_ball,
    linear_segment_max,
    mix_rows,
    segment_max,
    weighted_gather,
)
from .tiles import in_tiles

__all__ = [
    "first_in_ball",
    "gather_max",
    "linear_segment_max",
    "mix_rows",
    "sample",
    "sample_from",
    "scenes",
    "search",
    "segment_max",
    "weighted_gather",
]

_QUERIES, _POINTS = 32, 128  # The tile of distances that a search holds at once.
_MAX_SLOTS = 128  # Neighbours found in one pass over the cloud.
_MAX_REGISTER_POINTS, _POINTS_OF_A_WARP = 8192, 256
_MODE = 1
_WARPS = 4
_NO_ROW = tl.constexpr(2**31 - 1)
_OPTIONS = {"enable_fp_fusion": False}  # So that distances round as on the other back ends.


@in_tiles
def search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    index = torch.zeros(len(query), k, dtype=torch.long, device=pos.device)
    mask = torch.zeros_like(index, dtype=torch.bool)
    if len(pos) and len(query):
        tiles = triton.cdiv(max(query_sizes), _QUERIES)
        ptr, query_ptr = (Layout(tuple(each), pos.device).ptr for each in (sizes, query_sizes))
        with on_device_of(pos):
            search_kernel[(len(sizes) * tiles,)](
                pos.contiguous(), ptr, query.contiguous(), query_ptr,
                pos.new_full((1,), radius).square(), index, mask, k, tiles,
                DIMS=pos.size(1), QUERIES=_QUERIES, POINTS=_POINTS,
                SLOTS=min(triton.next_power_of_2(k), _MAX_SLOTS), SKIPS=pos.size(1) == 3 and radius < math.inf, num_warps=_WARPS, **_OPTIONS,
            )  # fmt: skip
    return index, mask


def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    return sample_from(pos, sizes, counts, None)


def sample_from(
    pos: Tensor, sizes: Sequence[int], counts: Sequence[int], starts: Tensor | None
) -> Tensor:
    picked = torch.empty(sum(counts), dtype=torch.long, device=pos.device)
    if len(pos):
        ptr, picked_ptr = (Layout(tuple(each), pos.device).ptr for each in (sizes, counts))
        block = min(triton.next_power_of_2(max(sizes)), _MAX_REGISTER_POINTS)
        with on_device_of(pos):
            sample_kernel[(len(sizes),)](
                pos.contiguous(), ptr, None if starts is None else starts.contiguous(),
                pos.new_full((len(pos),), torch.inf) if max(sizes) > block else None,
                picked_ptr, picked, BLOCK=block, MODE=_MODE,
                num_warps=max(1, min(16, block // _POINTS_OF_A_WARP)), **_OPTIONS,
            )  # fmt: skip
    return picked


@triton.jit(do_not_specialize=["tiles"])
def search_kernel(
    pos: tl.tensor,
    ptr: tl.tensor,
    query: tl.tensor,
    query_ptr: tl.tensor,
    squared_radius: tl.tensor,
    index: tl.tensor,
    mask: tl.tensor,
    k: tl.tensor,
    tiles: tl.tensor,
    DIMS: tl.constexpr,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
    SKIPS: tl.constexpr,
):
    """Each query keeps its best points so far, unsorted, and swaps better ones in for the worst."""
    cloud = tl.program_id(0) // tiles
    first = tl.load(ptr + cloud)
    size = (tl.load(ptr + cloud + 1) - first).to(tl.int32)
    q = tl.load(query_ptr + cloud) + tl.program_id(0) % tiles * QUERIES + tl.arange(0, QUERIES)
    live = q < tl.load(query_ptr + cloud + 1)
    size = size * tl.max(live.to(tl.int32), 0)
    padding_row = tl.where(size > 0, first, 0)
    slot, limit = tl.arange(0, SLOTS)[None, :], tl.load(squared_radius)

    # Points that are sorted by place have their neighbours in nearby rows. The search starts
    # there, and skips each block that is too far from the box around the queries.
    blocks = tl.cdiv(size, POINTS)
    own_block = tl.program_id(0) % tiles * QUERIES // POINTS
    if SKIPS:
        query_x, query_y, query_z = _load_xyz(query, q, live)
        x_range, y_range = _range_of(query_x, live), _range_of(query_y, live)
        z_range = _range_of(query_z, live)

    # The last neighbour written. A large k takes several passes, each going on from there.
    last = tl.full((QUERIES,), -1, limit.dtype)
    last_row = tl.zeros((QUERIES,), tl.int32)
    for written in range(0, k, SLOTS):
        # A slot starts at the ball's edge, with a row that loses to every real one.
        wanted = live[:, None] & (written + slot < k)
        best = tl.where(wanted, limit, -1.0).to(limit.dtype)
        best_row = tl.broadcast_to(-slot + (_NO_ROW - 1), (QUERIES, SLOTS))
        farthest = limit
        for step in range(blocks):
            row = (own_block + step) % blocks * POINTS + tl.arange(0, POINTS)
            is_near = size > 0
            if SKIPS:
                x, y, z = _load_xyz(pos + 3 * first, row, row < size)
                dx, dy, dz = _outside(x, x_range), _outside(y, y_range), _outside(z, z_range)
                is_near = tl.min(dx * dx + dy * dy + dz * dz, 0) <= farthest
            if is_near:
                gap = tl.zeros((QUERIES, POINTS), limit.dtype)
                for axis in range(DIMS):
                    point = tl.load(pos + (first + row) * DIMS + axis, row < size, 0)
                    offset = point[None, :] - tl.load(query + q * DIMS + axis, live, 0)[:, None]
                    gap += offset * offset
                fresh = _precedes(last[:, None], last_row[:, None], gap, row[None, :])
                rows = tl.where(fresh & (row < size)[None, :], row[None, :], _NO_ROW)
                best, best_row = _swap_in(best, best_row, gap, rows)
                if SKIPS:
                    farthest = tl.max(tl.max(best, 1), 0)

        best_row = tl.where(best_row < size, best_row, _NO_ROW)
        best = tl.where(best_row < size, best, float("inf"))
        for place in range(written, tl.minimum(written + SLOTS, k)):
            last, last_row = _first(best, best_row)
            tl.store(
                index + q * k + place,
                tl.where(last_row < size, first + last_row, padding_row),
                live,
            )
            tl.store(mask + q * k + place, last_row < size, live)
            best = tl.where(best_row == last_row[:, None], float("inf"), best)
            best_row = tl.where(best_row == last_row[:, None], _NO_ROW, best_row)


@triton.jit
def _swap_in(best: tl.tensor, best_row: tl.tensor, gap: tl.tensor, rows: tl.tensor):
    """Replaces each query's worst point with its nearest candidate, for as long as that gains."""
    gap = tl.where(rows < _NO_ROW, gap, float("inf"))
    improving = tl.full((), 1, tl.int1)
    while improving:
        near, near_row = _first(gap, rows)
        worst = tl.max(best, 1)
        worst_row = tl.max(tl.where(best == worst[:, None], best_row, -1), 1)
        better = _precedes(near, near_row, worst, worst_row)
        replaced = better[:, None] & (best_row == worst_row[:, None])
        best = tl.where(replaced, near[:, None], best)
        best_row = tl.where(replaced, near_row[:, None], best_row)
        gap = tl.where(rows == near_row[:, None], float("inf"), gap)
        rows = tl.where(rows == near_row[:, None], _NO_ROW, rows)
        improving = tl.max(better.to(tl.int32), 0) > 0
    return best, best_row


@triton.jit
def _range_of(values: tl.tensor, real: tl.tensor):
    low = tl.min(tl.where(real, values, float("inf")), 0)
    return low, tl.max(tl.where(real, values, -float("inf")), 0)


@triton.jit
def _outside(values: tl.tensor, bounds: tl.tensor):
    return tl.maximum(tl.maximum(bounds[0] - values, values - bounds[1]), 0)


@triton.jit
def _precedes(gap: tl.tensor, row: tl.tensor, other_gap: tl.tensor, other_row: tl.tensor):
    return (gap < other_gap) | ((gap == other_gap) & (row < other_row))


@triton.jit
def _first(gap: tl.tensor, rows: tl.tensor):
    """Returns each query's smallest squared distance, and the lowest row that has it."""
    least = tl.min(gap, 1)
    return least, tl.min(tl.where(gap == least[:, None], rows, _NO_ROW), 1)


@triton.jit
def sample_kernel(
    pos: tl.tensor,
    ptr: tl.tensor,
    starts: tl.tensor,
    gaps: tl.tensor,
    picked_ptr: tl.tensor,
    picked: tl.tensor,
    BLOCK: tl.constexpr,
    MODE: tl.constexpr,
):
    """One program samples a whole cloud. Its first block of points stays in registers."""
    cloud = tl.program_id(0)
    first = tl.load(ptr + cloud)
    size = (tl.load(ptr + cloud + 1) - first).to(tl.int32)
    pos += 3 * first
    row = tl.arange(0, BLOCK)
    x, y, z = _load_xyz(pos, row, row < size)
    gap = tl.where(row < size, float("inf"), -1.0).to(x.dtype)

    if starts is None:
        latest = _farthest_from_centroid(pos, size, BLOCK)
    else:
        latest = tl.load(starts + cloud).to(tl.int32)
    for place in range(tl.load(picked_ptr + cloud), tl.load(picked_ptr + cloud + 1)):
        tl.store(picked + place, first + latest)
        gap = _narrow(gap, x, y, z, row, pos, latest)
        record, leader = _largest(gap, row, MODE)
        if gaps is not None:
            for start in range(BLOCK, size, BLOCK):
                rows = start + row
                more_x, more_y, more_z = _load_xyz(pos, rows, rows < size)
                more = tl.load(gaps + first + rows, rows < size, -1)
                more = _narrow(more, more_x, more_y, more_z, rows, pos, latest)
                tl.store(gaps + first + rows, more, rows < size)
                tl.debug_barrier()
                largest, at = _largest(more, rows, MODE)
                leader = tl.where(largest > record, at, leader)
                record = tl.maximum(largest, record)
        latest = leader


@triton.jit
def _largest(gap: tl.tensor, row: tl.tensor, MODE: tl.constexpr):
    """Returns a number that rises with the largest gap, and the lowest row that has that gap."""
    if MODE == 0:
        largest, at = tl.max(gap, 0, return_indices=True)
    else:
        if gap.dtype == tl.float32:  # Its bits keep the order, and a warp reduces integers at once.
            gap = gap.to(tl.int32, bitcast=True)
        largest = tl.max(gap, 0)
        at = tl.min(tl.where(gap == largest, row, _NO_ROW), 0)
    return largest, at


@triton.jit
def _farthest_from_centroid(pos: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr):
    sum_x = tl.full((), 0, tl.float64)
    sum_y, sum_z = sum_x, sum_x
    for start in range(0, size, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        x, y, z = _load_xyz(pos, rows, rows < size)
        sum_x += tl.sum(x.to(tl.float64), 0)
        sum_y += tl.sum(y.to(tl.float64), 0)
        sum_z += tl.sum(z.to(tl.float64), 0)
    record, leader = tl.full((), -1, tl.float64), tl.full((), 0, tl.int32)
    for start in range(0, size, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        x, y, z = _load_xyz(pos, rows, rows < size)
        dx, dy, dz = x - sum_x / size, y - sum_y / size, z - sum_z / size
        gap = tl.where(rows < size, dx * dx + dy * dy + dz * dz, -1.0)
        largest, at = _largest(gap, rows, 1)
        leader = tl.where(largest > record, at, leader)
        record = tl.maximum(largest, record)
    return leader


@triton.jit
def _load_xyz(pos: tl.tensor, row: tl.tensor, real: tl.tensor):
    at = pos + 3 * row.to(tl.int64)
    return tl.load(at, real, 0), tl.load(at + 1, real, 0), tl.load(at + 2, real, 0)


@triton.jit
def _narrow(
    gap: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    z: tl.tensor,
    row: tl.tensor,
    pos: tl.tensor,
    latest: tl.tensor,
):
    """Updates the squared distances to the nearest sample with ``latest``. Samples get −1."""
    at = pos + 3 * latest.to(tl.int64)
    dx, dy, dz = x - tl.load(at), y - tl.load(at + 1), z - tl.load(at + 2)
    return tl.where(row == latest, -1.0, tl.minimum(gap, dx * dx + dy * dy + dz * dz))
