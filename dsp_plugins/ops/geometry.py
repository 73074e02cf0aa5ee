"""The points of one resolution, with what the layers derive from them."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Optional, TypeVar

from torch import Tensor

from .checks import check_xyz, checked_layout
from .density import gaussian_density
from .encoding import high_frequency_encoding
from .interpolation import blend
from .layout import Layout
from .neighbours import Neighbours, search
from .sampling import sample
from .voxels import Spheres, VoxelGrid

Derived = TypeVar("Derived")


class Geometry:
    """Positions and their layout, which every layer accepts in place of ``pos`` and ``batch``.

    Layers that are given the same geometry share its neighbours, encodings and grids. It keeps
    them for as long as it lives, so make a new one for each forward pass. ``Geometry.of(pos,
    batch)`` checks its arguments, which the constructor does not.

    Args:
        pos: The (P, 3) points.
        layout: How they divide into clouds.

    Example:
        >>> import torch
        >>> geometry = Geometry.of(torch.rand(100, 3), sizes=[60, 40])
        >>> geometry.neighbours(8) is geometry.neighbours(8)
        True
    """

    def __init__(self, pos: Tensor, layout: Layout) -> None:
        self.pos = pos
        self.layout = layout
        self._derived: dict[Hashable, Any] = {}
        self._derived_for_queries: list[tuple[Geometry, dict[Hashable, Any]]] = []

    @staticmethod
    def of(
        pos: "Tensor | Geometry", batch: Tensor | None = None, sizes: Sequence[int] | None = None
    ) -> "Geometry":
        """Checks (P, 3) ``pos`` and works out its cloud sizes. A geometry is returned as it is."""
        if isinstance(pos, Geometry):
            return pos
        layout = checked_layout(pos, batch, sizes)
        check_xyz(pos)
        return Geometry(pos, layout)

    def shared(
        self, key: Hashable, derive: Callable[[], Derived], query: Optional["Geometry"] = None
    ) -> Derived:
        """The result of ``derive()``, computed once for each ``key`` and set of query points."""
        derived = self._derived if query is None or query is self else self._derived_for(query)
        if key not in derived:
            derived[key] = derive()
        return derived[key]

    def neighbours(
        self, k: int, radius: float = math.inf, query: Optional["Geometry"] = None
    ) -> Neighbours:
        """The ``k`` nearest points within ``radius`` of each query, or of each point itself."""
        centres = self if query is None else query
        k = min(k, max((1, *self.layout.sizes)))
        return self.shared(
            ("neighbours", k, radius),
            lambda: search(self.pos, self.layout, centres.pos, centres.layout, k, radius),
            query,
        )

    def encoding(self, num_frequencies: int) -> Tensor:
        return self.shared(
            ("encoding", num_frequencies),
            lambda: high_frequency_encoding(self.pos, num_frequencies),
        )

    def density(self, bandwidth: float) -> Tensor:
        """The (P,) Gaussian kernel density of its own cloud at each point."""
        return self.shared(
            ("density", bandwidth), lambda: gaussian_density(self.pos, self.layout, bandwidth)
        )

    def grid(self, resolution: int, query: Optional["Geometry"] = None) -> VoxelGrid:
        """Places these points, or the query points, in the voxel grid around these points."""
        points = self if query is None else query
        spheres = self.shared("spheres", lambda: Spheres.around(self.pos, self.layout))
        return self.shared(
            ("grid", resolution),
            lambda: VoxelGrid.of(points.pos, points.layout.batch, spheres, resolution),
            query,
        )

    def sample(self, num_samples: int | Sequence[int]) -> tuple["Geometry", Tensor]:
        """The farthest point sample of each cloud, and its rows in this geometry."""
        kept = self.layout.capped(num_samples)
        index = sample(self.pos, self.layout, kept)
        return Geometry(self.pos[index], kept), index

    def interpolate(self, x: Tensor, query: "Geometry", power: float = 2) -> Tensor:
        """Interpolates ``x`` at each query point from the 3 nearest of these points."""
        if query is self:
            return x
        return blend(x, self.pos, query.pos, self.neighbours(3, query=query), power)

    def pooled(self) -> "Geometry":
        """A geometry with one point, at the origin, for each non-empty cloud."""
        layout = self.layout.capped(1)
        return Geometry(self.pos.new_zeros(sum(layout.sizes), 3), layout)

    def _derived_for(self, query: "Geometry") -> dict[Hashable, Any]:
        for known, derived in self._derived_for_queries:
            if known is query:
                return derived
        self._derived_for_queries.append((query, {}))
        return self._derived_for_queries[-1][1]


class Points(NamedTuple):
    """Points with their (P, C) features: the sources or the targets of a layer."""

    geometry: Geometry
    x: Tensor
