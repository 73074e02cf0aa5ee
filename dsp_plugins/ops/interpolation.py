"""Features carried from coarse points to fine ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import InputError
from .gather import weighted_gather
from .neighbours import Neighbours, knn
from .precision import at_least_float32

_COINCIDENT = 1e-16  # Squared distance. Every sampled point is at 0 from itself.


def interpolate(
    x: Tensor,
    pos: Tensor,
    query: Tensor,
    batch: Tensor | None = None,
    query_batch: Tensor | None = None,
    *,
    k: int = 3,
    power: float = 2,
    sizes: Sequence[int] | None = None,
    query_sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> Tensor:
    """Gives each query the mean ``x`` of its ``k`` nearest points, weighted by 1/distance^power.

    A query whose cloud has no points gets zeros. The other arguments are those of :func:`knn`.
    """
    if x.dim() != 2 or len(x) != len(pos):
        raise InputError(f"x must have shape ({len(pos)}, channels), not {tuple(x.shape)}.")
    nearest = knn(
        pos, k, batch, query, query_batch, sizes=sizes, query_sizes=query_sizes, backend=backend
    )
    return blend(x, pos, query, nearest, power, backend)


def blend(
    x: Tensor,
    pos: Tensor,
    query: Tensor,
    nearest: Neighbours,
    power: float,
    backend: str | None = None,
) -> Tensor:
    """:func:`interpolate` from neighbours that are already found."""
    if not len(pos):
        return x.new_zeros(len(query), x.size(1))
    offset = at_least_float32(pos)[nearest.index] - query[:, None]
    log_weight = -power / 2 * offset.square().sum(2).clamp(min=_COINCIDENT).log()
    log_weight = log_weight.masked_fill(~nearest.mask, torch.finfo(log_weight.dtype).min)
    weight = log_weight.softmax(1) * nearest.mask
    return weighted_gather(x, nearest.index, weight[:, :, None], backend=backend).squeeze(1)
