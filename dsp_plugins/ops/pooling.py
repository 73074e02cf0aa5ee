"""Maxima over consecutive rows: the edges of a centre, or the points of a cloud."""

from torch import Tensor

from . import kernels


def segment_max(x: Tensor, ptr: Tensor, *, backend: str | None = None) -> Tensor:
    """The maximum of rows ``ptr[s]`` to ``ptr[s + 1]`` for each ``s``; zeros if there is none."""
    return kernels.select(backend, x).segment_max(x, ptr)


def linear_segment_max(
    x: Tensor, weight: Tensor, ptr: Tensor, *, backend: str | None = None
) -> Tensor:
    """``segment_max(x @ weight.T, ptr)``. On a CPU the whole product never exists."""
    return kernels.select(backend, x).linear_segment_max(x, weight, ptr)
