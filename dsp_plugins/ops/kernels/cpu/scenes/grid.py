"""Grouping points by grid cell with a radix sort.

Each point becomes one 64-bit entry: the number of its cell within its cloud's bounding box,
followed by its row in the cloud.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ... import portable_scenes
from ...portable_scenes import Grouping
from ..runtime import as_array, kernel, run_threaded
from ..tree import offsets

_DIGIT_BITS = 11


def group_by_cell(
    pos: Tensor, sizes: Sequence[int], cell_size: Sequence[float]
) -> tuple[Grouping, Tensor, list[int]]:
    points, cloud_ptr = as_array(pos).reshape(-1), offsets(sizes)
    row_bits = max((1, *sizes)).bit_length()
    order, inverse = np.empty(len(pos), np.int64), np.empty(len(pos), np.int64)
    counts = np.zeros(len(sizes), np.int64)
    shared = points, cloud_ptr, row_bits, order, inverse
    run_threaded(_sort_clouds, len(sizes), 100 * len(pos), *shared, np.array(cell_size), counts)
    if (counts < 0).any():  # An entry cannot hold the cells of so wide a box.
        return portable_scenes.group_by_cell(pos, sizes, cell_size)
    cell_ptr = offsets(counts)
    ptr, mean = np.full(cell_ptr[-1] + 1, len(pos)), np.empty((cell_ptr[-1], 3), points.dtype)
    run_threaded(_number_cells, len(sizes), 100 * len(pos), *shared, cell_ptr, ptr, mean)
    grouping = Grouping(*map(torch.from_numpy, (inverse, order, ptr)))
    return grouping, torch.from_numpy(mean), counts.tolist()


@kernel()
def _sort_clouds(
    start: int,
    stop: int,
    points: np.ndarray,
    cloud_ptr: np.ndarray,
    row_bits: int,
    entries: np.ndarray,
    buffer: np.ndarray,
    cell_size: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Writes each cloud's sorted entries, and its number of cells, or -1 if they do not fit."""
    for cloud in range(start, stop):
        first, end = cloud_ptr[cloud], cloud_ptr[cloud + 1]
        if first == end:
            continue
        own = entries[first:end]
        key_bits = _write_entries(points[3 * first : 3 * end], cell_size, row_bits, own)
        if key_bits < 0:
            counts[cloud] = -1
            continue
        descents = 0
        for place in range(len(own) - 1):
            descents += own[place] > own[place + 1]
        if descents:
            _radix_sort(own, buffer[first:end], row_bits, key_bits)
        count = 1
        for place in range(len(own) - 1):
            count += own[place] >> row_bits != own[place + 1] >> row_bits
        counts[cloud] = count


@kernel(error_model="numpy")
def _write_entries(
    points: np.ndarray, cell_size: np.ndarray, row_bits: int, entries: np.ndarray
) -> int:
    """Returns the number of bits that the cells take, or -1 if there are too many."""
    # Forty-eight values are sixteen points, so each place in the block keeps to one axis.
    least, most = np.full(48, np.inf, points.dtype), np.full(48, -np.inf, points.dtype)
    for first in range(0, len(points), 48):
        block = points[first : first + 48]
        for place in range(len(block)):
            least[place] = min(least[place], block[place])
            most[place] = max(most[place], block[place])
    low, extent = np.full(3, np.inf), np.zeros(3)
    for place in range(min(48, len(points))):
        low[place % 3] = min(low[place % 3], np.floor(least[place] / cell_size[place % 3]))
    for place in range(min(48, len(points))):
        cell = np.floor(most[place] / cell_size[place % 3])
        extent[place % 3] = max(extent[place % 3], cell - low[place % 3] + 1)
    num_cells = extent[0] * extent[1] * extent[2]
    if not 1 <= num_cells < 2.0 ** min(52, 62 - row_bits):  # Up to 2⁵², float64 is exact.
        return -1

    size_x, size_y, size_z = cell_size[0], cell_size[1], cell_size[2]
    low_x, low_y, low_z, extent_y, extent_z = low[0], low[1], low[2], extent[1], extent[2]
    for row in range(len(entries)):
        x = np.floor(points[np.uint64(3 * row)] / size_x) - low_x
        y = np.floor(points[np.uint64(3 * row + 1)] / size_y) - low_y
        z = np.floor(points[np.uint64(3 * row + 2)] / size_z) - low_z
        entries[row] = np.int64((x * extent_y + y) * extent_z + z) << row_bits | row
    return int(np.log2(num_cells)) + 1


@kernel()
def _radix_sort(entries: np.ndarray, buffer: np.ndarray, first_bit: int, bits: int) -> None:
    """Sorts ``entries`` stably by ``bits`` of their bits, from ``first_bit`` up."""
    passes = -(-bits // _DIGIT_BITS)
    digit_bits = -(-bits // passes)
    mask = (1 << digit_bits) - 1
    source, target = entries, buffer
    for shift in range(first_bit, first_bit + bits, digit_bits):
        places = np.zeros(mask + 1, np.uint32)
        for entry in source:
            places[np.uint64(entry >> shift & mask)] += np.uint32(1)
        total = 0
        for digit in range(len(places)):
            places[digit], total = total, total + places[digit]
        for entry in source:
            bucket = np.uint64(entry >> shift & mask)
            target[places[bucket]] = entry
            places[bucket] += np.uint32(1)
        source, target = target, source
    if passes % 2:
        for place in range(len(entries)):
            entries[place] = buffer[place]


@kernel(error_model="numpy")
def _number_cells(
    start: int,
    stop: int,
    points: np.ndarray,
    cloud_ptr: np.ndarray,
    row_bits: int,
    entries: np.ndarray,
    inverse: np.ndarray,
    cell_ptr: np.ndarray,
    ptr: np.ndarray,
    mean: np.ndarray,
) -> None:
    """Turns sorted ``entries`` into rows, and fills ``inverse``, ``ptr`` and ``mean``."""
    one, two = np.uint64(1), np.uint64(2)
    for cloud in range(start, stop):
        first, end = cloud_ptr[cloud], cloud_ptr[cloud + 1]
        cell, key, count, x, y, z = cell_ptr[cloud] - 1, -1, 0, 0.0, 0.0, 0.0
        # Every point writes its cell's mean so far, which beats a branch that cannot be predicted.
        for place in range(np.uint64(first), np.uint64(end)):
            entry = entries[place]
            row, continues = first + (entry & ((1 << row_bits) - 1)), entry >> row_bits == key
            cell, key, count = cell + 1 - continues, entry >> row_bits, count * continues + 1
            at, own = np.uint64(3 * row), np.uint64(cell)
            x, y = x * continues + points[at], y * continues + points[at + one]
            z = z * continues + points[at + two]
            entries[place], inverse[np.uint64(row)] = row, cell
            ptr[own], share = np.int64(place) + 1 - count, 1 / count
            mean[own, 0], mean[own, 1], mean[own, 2] = x * share, y * share, z * share
