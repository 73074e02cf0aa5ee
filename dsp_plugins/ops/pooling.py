"""Maxima over consecutive rows: the edges of a centre, or the points of a cloud."""

from typing import Protocol

from torch import Tensor

from . import kernels


class Segments(Protocol):
    """A division of rows into consecutive segments, such as a ``Layout`` or ``Edges``."""

    @property
    def ptr(self) -> Tensor:
        """The first row of each segment, followed by the number of rows."""

    @property
    def common_size(self) -> int | None:
        """The number of rows per segment if it is known to be the same for all, else None."""


def segment_max(x: Tensor, segments: Segments, *, backend: str | None = None) -> Tensor:
    """The maximum over the rows of each segment, and zeros for an empty segment.

    Args:
        x: The (P, C) rows.
        segments: A :class:`Layout` or :class:`Edges` that divides the rows into groups.
        backend: The implementation, as for :func:`knn` (default: the device's own).
    """
    return kernels.select(backend, x).segment_max(x, segments.ptr, segments.common_size)


def linear_segment_max(
    x: Tensor, weight: Tensor, segments: Segments, *, backend: str | None = None
) -> Tensor:
    """Equals ``segment_max(x @ weight.T, segments)``. On a CPU the whole product never exists.

    Args:
        x: The (P, C) rows.
        weight: The (C', C) matrix.
        segments: A :class:`Layout` or :class:`Edges` that divides the rows into groups.
        backend: The implementation, as for :func:`knn` (default: the device's own).
    """
    maximum = kernels.select(backend, x).linear_segment_max
    return maximum(x, weight, segments.ptr, segments.common_size)
