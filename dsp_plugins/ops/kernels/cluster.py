"""The ``torch_cluster`` back end. It breaks ties its own way, and stops at k = 100 on CUDA."""

from collections.abc import Sequence

import torch
import torch_cluster
from torch import Tensor

from ..layout import Layout
from . import portable_scenes as scenes
from .portable import (
    farthest_from_centroid,
    first_in_ball,
    gather_max,
    linear_segment_max,
    mix_rows,
    sample_from,
    segment_max,
    squared_distance,
    weighted_gather,
)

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


def search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    source, target = Layout(tuple(sizes), pos.device), Layout(tuple(query_sizes), pos.device)
    index = torch.zeros(len(query), k, dtype=torch.long, device=pos.device)
    distance = pos.new_full(index.shape, torch.nan)
    if len(pos) and len(query):
        # Its own radius search keeps any k points of a ball, and not the nearest.
        centre, neighbour = torch_cluster.knn(
            pos, query, k, source.batch, target.batch, batch_size=source.num_clouds
        )
        slot = torch.arange(len(centre), device=pos.device) - torch.searchsorted(centre, centre)
        index[centre, slot] = neighbour
        distance[centre, slot] = squared_distance(pos[neighbour], query[centre])
    distance, order = distance.sort(dim=1, stable=True)
    return index.gather(1, order), distance <= pos.new_full((), radius).square()


def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    order = torch.arange(len(pos), device=pos.device)
    if not len(pos):
        return order
    layout = Layout(tuple(size for size in sizes if size), pos.device)
    # torch-cluster starts at a cloud's first point, so our starting point is swapped to there.
    first = layout.ptr[:-1]
    start = first + farthest_from_centroid(pos, layout.sizes)
    order[first], order[start] = start, first
    ratio = [(count - 0.5) / size for count, size in zip(counts, sizes, strict=True) if size]
    picked = torch_cluster.fps(pos[order], layout.batch, pos.new_tensor(ratio), random_start=False)
    return order[picked]
