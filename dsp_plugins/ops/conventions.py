"""Ball query and sampling under the rules that mmcv and torch-cluster share.

Networks that were trained with those libraries depend on these rules. Unlike our own, the rules
make the result depend on the order of the points.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from . import kernels
from .layout import Layout
from .neighbours import Neighbours, search
from .precision import at_least_float32


def first_in_ball(
    pos: Tensor,
    layout: Layout,
    query: Tensor,
    query_layout: Layout,
    k: int,
    squared_radii: tuple[float, float],
    backend: str | None = None,
) -> Neighbours:
    """Finds the first ``k`` rows of ``pos`` in a ball around each query.

    A point counts if inner ≤ distance² < outer, for ``squared_radii = (inner, outer)``, or if it
    coincides with the query. The caller squares the radii, since libraries round that differently.
    The two layouts must have the same number of clouds.
    """
    dtype = torch.promote_types(at_least_float32(pos).dtype, query.dtype)
    pos, query = pos.detach().to(dtype), query.detach().to(dtype)
    find = kernels.select(backend, pos).first_in_ball
    return Neighbours(*find(pos, layout.sizes, query, query_layout.sizes, k, *squared_radii))


def sample_with_repeats(
    pos: Tensor, layout: Layout, wanted: Layout, starts: Tensor, backend: str | None = None
) -> Tensor:
    """Farthest point sampling that repeats a cloud's first row once every position is taken.

    Args:
        pos: (P, D) points.
        layout: Their division into clouds.
        wanted: The number of samples from each cloud. It is positive unless the cloud is empty,
            and may exceed the cloud's size.
        starts: (B,) the index of the first sample within each cloud.
        backend: As for :func:`knn`.
    """
    pos, kept = at_least_float32(pos.detach()), layout.capped(wanted.sizes)
    if pos.size(1) < 3:
        pos = F.pad(pos, (0, 3 - pos.size(1)))
    sampler = kernels.select(backend if pos.size(1) == 3 else "torch", pos)
    index = sampler.sample_from(pos, layout.sizes, kept.sizes, starts)

    # Duplicates are sampled last, so a cloud has some only if its last sample is one.
    samples, cloud, ptr = pos[index], kept.batch, kept.ptr
    order, last = torch.arange(len(index), device=pos.device), ptr[cloud + 1] - 1
    if kept == wanted and not ((samples == samples[last]).all(1) & (order < last)).any():
        return index
    is_new = search(samples, kept, samples, kept, 1, backend=backend).index[:, 0] == order
    slot = order + (wanted.ptr - ptr)[cloud]
    return layout.ptr[wanted.batch].index_put((slot[is_new],), index[is_new])
