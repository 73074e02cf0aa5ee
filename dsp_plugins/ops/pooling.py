"""Maxima over consecutive rows: the edges of a centre, or the points of a cloud."""

from typing import Protocol

from torch import Tensor

from . import kernels


class Segments(Protocol):
    """A division of rows into runs, such as a ``Layout`` or ``Edges``."""

    @property
    def ptr(self) -> Tensor:
        """The first row of each, then the number of rows."""

    @property
    def common_size(self) -> int | None:
        """Their length, if it is known to be the same for all."""


def segment_max(x: Tensor, segments: Segments, *, backend: str | None = None) -> Tensor:
    """The maximum of each segment's rows, and zeros for an empty one."""
    return kernels.select(backend, x).segment_max(x, segments.ptr, segments.common_size)


def linear_segment_max(
    x: Tensor, weight: Tensor, segments: Segments, *, backend: str | None = None
) -> Tensor:
    """``segment_max(x @ weight.T, segments)``. On a CPU the whole product never exists."""
    maximum = kernels.select(backend, x).linear_segment_max
    return maximum(x, weight, segments.ptr, segments.common_size)
