"""kNN and ball query, on blocks of distances that are never stored."""

import math
from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...execution import on_device_of
from ...layout import Layout
from ..tiles import in_tiles
from .shared import EXACT_ROUNDING, NO_ROW, load_xyz

_QUERIES, _POINTS = 32, 128  # The tile of distances that a search holds at once.
_MAX_SLOTS = 128  # Neighbours found in one pass over the cloud.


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
                SLOTS=min(triton.next_power_of_2(k), _MAX_SLOTS),
                SKIPS=pos.size(1) == 3 and radius < math.inf, **EXACT_ROUNDING,
            )  # fmt: skip
    return index, mask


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
        query_x, query_y, query_z = load_xyz(query, q, live)
        x_range, y_range = _range_of(query_x, live), _range_of(query_y, live)
        z_range = _range_of(query_z, live)

    # The last neighbour written. A large k takes several passes, each going on from there.
    last = tl.full((QUERIES,), -1, limit.dtype)
    last_row = tl.zeros((QUERIES,), tl.int32)
    for written in range(0, k, SLOTS):
        # A slot starts at the ball's edge, with a row that loses to every real one.
        wanted = live[:, None] & (written + slot < k)
        best = tl.where(wanted, limit, -1.0).to(limit.dtype)
        best_row = tl.broadcast_to(-slot + (NO_ROW - 1), (QUERIES, SLOTS))
        farthest = limit
        for step in range(blocks):
            row = (own_block + step) % blocks * POINTS + tl.arange(0, POINTS)
            is_near = size > 0
            if SKIPS:
                x, y, z = load_xyz(pos + 3 * first, row, row < size)
                dx, dy, dz = _outside(x, x_range), _outside(y, y_range), _outside(z, z_range)
                is_near = tl.min(dx * dx + dy * dy + dz * dz, 0) <= farthest
            if is_near:
                gap = tl.zeros((QUERIES, POINTS), limit.dtype)
                for axis in range(DIMS):
                    point = tl.load(pos + (first + row) * DIMS + axis, row < size, 0)
                    offset = point[None, :] - tl.load(query + q * DIMS + axis, live, 0)[:, None]
                    gap += offset * offset
                fresh = _precedes(last[:, None], last_row[:, None], gap, row[None, :])
                rows = tl.where(fresh & (row < size)[None, :], row[None, :], NO_ROW)
                best, best_row = _swap_in(best, best_row, gap, rows)
                if SKIPS:
                    farthest = tl.max(tl.max(best, 1), 0)

        best_row = tl.where(best_row < size, best_row, NO_ROW)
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
            best_row = tl.where(best_row == last_row[:, None], NO_ROW, best_row)


@triton.jit
def _swap_in(best: tl.tensor, best_row: tl.tensor, gap: tl.tensor, rows: tl.tensor):
    """Replaces each query's worst point with its nearest candidate, for as long as that gains."""
    gap = tl.where(rows < NO_ROW, gap, float("inf"))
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
        rows = tl.where(rows == near_row[:, None], NO_ROW, rows)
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
    return least, tl.min(tl.where(gap == least[:, None], rows, NO_ROW), 1)
