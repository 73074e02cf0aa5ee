"""Features carried from coarse points to fine ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import InputError
from .gather import weighted_gather
from .neighbours import Neighbours, knn
from .precision import at_least_float32

_COINCIDENT = 1e-16  # The smallest squared distance, since a sampled point is at 0 from itself.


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
    """Gives each query a weighted mean of the features of its ``k`` nearest points.

    A query whose cloud has no points gets zeros.

    Args:
        x: The (P, C) features of the points.
        pos: The (P, D) points.
        query: The (Q, D) positions at which features are wanted.
        batch: The (P,) sorted cloud of each point (default: a single cloud).
        query_batch: The (Q,) sorted cloud of each query (default: a single cloud).
        k: The number of points in each mean (default: 3).
        power: The weights are proportional to 1/distance^power (default: 2).
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read back from the
            device (default: counted from ``batch``).
        query_sizes: The number of queries in each cloud, in place of ``query_batch`` (default:
            counted from it).
        backend: The implementation, as for :func:`knn` (default: the device's own).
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
