"""The ``torch`` back end: plain tensor operations, for any device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..execution import constant, worth_padding
from ..layout import Layout, dense_runs
from ..precision import at_least_float32, widest_float
from . import portable_scenes as scenes  # noqa: F401 (part of every back end)
from .portable_scenes import gather_rows
from .tiles import in_tiles

Metric = Callable[[Tensor, Tensor], Tensor]

_MAX_DISTANCES = 1 << 24  # A search holds at most this many distances at once.


@in_tiles
def search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    """Finds the ``k`` nearest points within ``radius``, and returns (Q, k) rows and their mask."""
    limit = pos.new_full((), radius).square()
    return _search(pos, sizes, query, query_sizes, k, squared_distance, limit)


def first_in_ball(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    inner: float,
    outer: float,
) -> tuple[Tensor, Tensor]:
    """Finds the ``k`` lowest rows whose squared distance is 0, or in [``inner``, ``outer``)."""

    def is_outside(a: Tensor, b: Tensor) -> Tensor:
        distance = squared_distance(a, b)
        return ((distance >= outer) | ((distance < inner) & (distance > 0))).float()

    return _search(pos, sizes, query, query_sizes, k, is_outside, 0)


def _search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    metric: Metric,
    limit: Tensor | float,
) -> tuple[Tensor, Tensor]:
    """Finds the ``k`` points for which ``metric`` is smallest, and at most ``limit``."""
    index = torch.zeros(len(query), k, dtype=torch.long, device=pos.device)
    mask = torch.zeros_like(index, dtype=torch.bool)
    source, target = Layout(tuple(sizes), pos.device), Layout(tuple(query_sizes), pos.device)
    if worth_padding(pos, source, target) and max(sizes) >= k:
        distance, nearest = _nearest(source.pad(pos, torch.inf), target.pad(query), k, metric)
        first, size = source.ptr[:-1, None, None], source.ptr.diff()[:, None, None]
        inside = (distance <= limit) & (nearest < size)
        return target.unpad(nearest * inside + first), target.unpad(inside)
    row = torch.arange(len(pos), device=pos.device)
    for points, rows, queries, own_index, own_mask in dense_runs(
        (pos, source), (row, source), (query, target), (index, target), (mask, target)
    ):
        if found := min(k, points.size(1)):
            distance, nearest = _nearest(points, queries, found, metric)
            inside = distance <= limit
            own_index.copy_(F.pad(nearest * inside, (0, k - found)) + rows[:, :1, None])
            own_mask[..., :found] = inside
    return index, mask


def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    """Picks ``counts`` distinct rows by farthest point sampling, cloud after cloud."""
    return sample_from(pos, sizes, counts, None)


def sample_from(
    pos: Tensor, sizes: Sequence[int], counts: Sequence[int], starts: Tensor | None
) -> Tensor:
    """Does the same from ``starts``, the index of the first sample within each cloud, if given."""
    if not len(pos):
        return torch.zeros(0, dtype=torch.long, device=pos.device)
    starts = farthest_from_centroid(pos, sizes) if starts is None else starts
    if 0 in sizes:
        starts = starts[constant([cloud for cloud, size in enumerate(sizes) if size], pos.device)]
    layout = Layout(tuple(size for size in sizes if size), pos.device)
    points, gap = layout.pad(pos), layout.pad(torch.full_like(pos[:, 0], torch.inf), -1)
    picked = [starts[:, None]]
    for _ in range(max(counts) - 1):
        latest = points.gather(1, picked[-1][..., None].expand(-1, -1, pos.size(1)))
        wide = pos.size(1) > 3  # A loop over many columns would be slow.
        distance = (points - latest).square_().sum(2) if wide else squared_distance(points, latest)
        gap = gap.minimum(distance).scatter(1, picked[-1], -1)
        picked.append(gap.argmax(1, keepdim=True))
    index = torch.cat(picked, 1) + layout.ptr[:-1, None]
    kept = Layout(tuple(count for count in counts if count), pos.device)
    return index.flatten() if kept.is_dense else kept.unpad(index)


def farthest_from_centroid(pos: Tensor, sizes: Sequence[int]) -> Tensor:
    """Returns the index of that point within each cloud. It is -1 for an empty cloud."""
    layout = Layout(tuple(sizes), pos.device)
    pos, batch, ptr = widest_float(pos), layout.batch, layout.ptr
    distance = squared_distance(pos, layout.mean(pos)[batch])
    largest = distance.new_zeros(layout.num_clouds).scatter_reduce(0, batch, distance, "amax")
    row = torch.arange(len(pos), device=pos.device).where(distance == largest[batch], len(pos))
    return (ptr[1:] - 1).scatter_reduce(0, batch, row, "amin") - ptr[:-1]


def weighted_gather(x: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    return weight.to(x.dtype).transpose(1, 2) @ gather_rows(x, index)


def mix_rows(tables: Sequence[Tensor], rows: Sequence[Tensor], weight: Tensor) -> Tensor:
    mixes, total = weight.size(1), None
    for table, row in zip(tables, rows, strict=True):
        index = row[:, None] * mixes + torch.arange(mixes, device=row.device)
        values = at_least_float32(table).flatten(0, 1)
        term = F.embedding_bag(
            index, values, mode="sum", per_sample_weights=weight.to(values.dtype)
        )
        total = term if total is None else total + term
    assert total is not None
    return total


def gather_max(x: Tensor, index: Tensor, mask: Tensor, offset_term: Any = None) -> Tensor:
    """``offset_term`` is (pos, query, weight), which adds (pos_j − query_i) @ weight to row j."""
    rows = gather_rows(x, index)
    if offset_term is not None:
        pos, query, weight = offset_term
        rows = rows + (gather_rows(pos, index) - query[:, None]).to(weight.dtype) @ weight
    peak = rows.masked_fill(~mask[:, :, None], -torch.inf).max(1).values
    return peak.where(mask.any(1, keepdim=True), 0)


def segment_max(x: Tensor, ptr: Tensor, common_size: int | None) -> Tensor:
    if common_size:
        return x.unflatten(0, (len(ptr) - 1, common_size)).max(1).values
    segment = torch.repeat_interleave(ptr.diff(), output_size=len(x))
    # Starting from zeros would halve the gradient of a maximum that is exactly zero.
    start = x.new_full((len(ptr) - 1, x.size(1)), -torch.inf)
    peak = start.scatter_reduce(0, segment[:, None].expand_as(x), x, "amax")
    return peak.where(ptr.diff()[:, None] > 0, 0)


def linear_segment_max(x: Tensor, weight: Tensor, ptr: Tensor, common_size: int | None) -> Tensor:
    return segment_max(F.linear(x, weight), ptr, common_size)


def _nearest(points: Tensor, query: Tensor, k: int, metric: Metric) -> tuple[Tensor, Tensor]:
    """Returns the (B, Q, k) distances and indices of the nearest points, in clouds of one size."""
    step = max(1, _MAX_DISTANCES // (points.size(0) * points.size(1)))
    found = [
        _smallest(metric(points[:, None], part[:, :, None]), k) for part in query.split(step, 1)
    ]
    distances, indices = zip(*found, strict=True)
    return torch.cat(distances, 1), torch.cat(indices, 1)


def _smallest(distance: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """``topk`` with ties going to the lower index, which ``topk`` alone does not promise."""
    limit = distance.topk(k, largest=False).values[..., -1:]
    size = distance.size(-1)
    column = torch.arange(size, dtype=torch.int32, device=distance.device)
    # All that are nearer than the k-th come first, then those that tie with it, by index.
    rank = torch.where(distance < limit, column - size, column.where(distance == limit, size))
    index = rank.topk(k, largest=False).indices
    distance, order = distance.gather(-1, index).sort(stable=True)
    return distance, index.gather(-1, order)


def squared_distance(a: Tensor, b: Tensor) -> Tensor:
    """Sums axis by axis, so that it rounds exactly as the other back ends do."""
    total = (a[..., 0] - b[..., 0]).square_()
    for axis in range(1, a.size(-1)):
        total += (a[..., axis] - b[..., axis]).square_()
    return total
