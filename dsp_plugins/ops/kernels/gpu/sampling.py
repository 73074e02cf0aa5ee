"""Farthest point sampling in one launch."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...execution import on_device_of
from ...layout import Layout
from .shared import EXACT_ROUNDING, NO_ROW, load_xyz

_MAX_REGISTER_POINTS, _POINTS_OF_A_WARP = 8192, 256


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
                picked_ptr, picked, BLOCK=block,
                num_warps=max(1, min(16, block // _POINTS_OF_A_WARP)), **EXACT_ROUNDING,
            )  # fmt: skip
    return picked


@triton.jit
def sample_kernel(
    pos: tl.tensor,
    ptr: tl.tensor,
    starts: tl.tensor,
    gaps: tl.tensor,
    picked_ptr: tl.tensor,
    picked: tl.tensor,
    BLOCK: tl.constexpr,
):
    """One program samples a whole cloud. Its first block of points stays in registers."""
    cloud = tl.program_id(0)
    first = tl.load(ptr + cloud)
    size = (tl.load(ptr + cloud + 1) - first).to(tl.int32)
    pos += 3 * first
    row = tl.arange(0, BLOCK)
    x, y, z = load_xyz(pos, row, row < size)
    gap = tl.where(row < size, float("inf"), -1.0).to(x.dtype)

    if starts is None:
        latest = _farthest_from_centroid(pos, size, BLOCK)
    else:
        latest = tl.load(starts + cloud).to(tl.int32)
    for place in range(tl.load(picked_ptr + cloud), tl.load(picked_ptr + cloud + 1)):
        tl.store(picked + place, first + latest)
        gap = _narrow(gap, x, y, z, row, pos, latest)
        record, leader = _largest(gap, row)
        if gaps is not None:
            for start in range(BLOCK, size, BLOCK):
                rows = start + row
                more_x, more_y, more_z = load_xyz(pos, rows, rows < size)
                more = tl.load(gaps + first + rows, rows < size, -1)
                more = _narrow(more, more_x, more_y, more_z, rows, pos, latest)
                tl.store(gaps + first + rows, more, rows < size)
                tl.debug_barrier()
                largest, at = _largest(more, rows)
                leader = tl.where(largest > record, at, leader)
                record = tl.maximum(largest, record)
        latest = leader


@triton.jit
def _largest(gap: tl.tensor, row: tl.tensor):
    """Returns a number that rises with the largest gap, and the lowest row that has that gap."""
    if gap.dtype == tl.float32:  # Its bits keep the order, and a warp reduces integers at once.
        gap = gap.to(tl.int32, bitcast=True)
    largest = tl.max(gap, 0)
    return largest, tl.min(tl.where(gap == largest, row, NO_ROW), 0)


@triton.jit
def _farthest_from_centroid(pos: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr):
    sum_x = tl.full((), 0, tl.float64)
    sum_y, sum_z = sum_x, sum_x
    for start in range(0, size, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        x, y, z = load_xyz(pos, rows, rows < size)
        sum_x += tl.sum(x.to(tl.float64), 0)
        sum_y += tl.sum(y.to(tl.float64), 0)
        sum_z += tl.sum(z.to(tl.float64), 0)
    record, leader = tl.full((), -1, tl.float64), tl.full((), 0, tl.int32)
    for start in range(0, size, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        x, y, z = load_xyz(pos, rows, rows < size)
        dx, dy, dz = x - sum_x / size, y - sum_y / size, z - sum_z / size
        gap = tl.where(rows < size, dx * dx + dy * dy + dz * dz, -1.0)
        largest, at = _largest(gap, rows)
        leader = tl.where(largest > record, at, leader)
        record = tl.maximum(largest, record)
    return leader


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
