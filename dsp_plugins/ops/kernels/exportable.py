"""The back end for ONNX export: the ``torch`` one, with replacements for what exports badly."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from . import portable_scenes as scenes
from .cpu import sample  # One operator, which the exporter turns into one loop.
from .portable import (
    first_in_ball,
    gather_max,
    linear_segment_max,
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
    """ONNX's TopK, unlike torch's, gives ties to the lower index."""
    assert len(sizes) == 1, "Only a single cloud is exported."
    distance, index = squared_distance(pos[None], query[:, None]).topk(
        min(k, len(pos)), largest=False
    )
    inside = distance <= torch.tensor(radius, dtype=pos.dtype).square()
    padding = (0, k - index.size(1))
    return (F.pad(index, padding), F.pad(inside, padding)) if padding[1] else (index, inside)


def mix_rows(tables: Sequence[Tensor], rows: Sequence[Tensor], weight: Tensor) -> Tensor:
    """An ``embedding_bag`` would become a loop over the edges."""
    terms = [weight[:, None] @ t.index_select(0, row) for t, row in zip(tables, rows, strict=True)]
    return sum(terms[1:], terms[0]).squeeze(1)
