"""Farthest point sampling."""

from collections.abc import Sequence

from torch import Tensor

from ..errors import check_positive
from . import kernels
from .checks import check_xyz, checked_layout
from .layout import Layout
from .precision import at_least_float32


def farthest_point_sample(
    pos: Tensor,
    num_samples: int,
    batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
    backend: str | None = None,
) -> Tensor:
    """Picks ``min(num_samples, n)`` distinct points from each cloud of ``n`` points.

    The first is the farthest from the cloud's centroid, and each later one is the farthest from
    those before it. Ties go to the lower index. Apart from ties, point order does not matter.

    Args:
        pos: The (P, 3) points.
        num_samples: The number of points wanted from each cloud.
        batch: The (P,) sorted cloud of each point (default: a single cloud).
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read back from the
            device (default: counted from ``batch``).
        backend: The implementation, as for :func:`knn` (default: the device's own).

    Returns:
        Indices into ``pos``, cloud after cloud.
    """
    layout = checked_layout(pos, batch, sizes)
    check_xyz(pos)
    check_positive(num_samples=num_samples)
    return sample(pos, layout, layout.capped(num_samples), backend)


def sample(pos: Tensor, layout: Layout, kept: Layout, backend: str | None = None) -> Tensor:
    """:func:`farthest_point_sample` of checked points, with a count for each cloud."""
    points = at_least_float32(pos.detach())
    return kernels.select(backend, pos).sample(points, layout.sizes, kept.sizes)
