"""DSPoint's high-frequency fusion (eq. 6 and 7): each branch is told where the other one is."""

from torch import Tensor

from ..errors import check_choice
from ..ops import Geometry, encoding_width, high_frequency_encoding
from .layer import Layer, Linear


class HighFrequencyFusion(Layer):
    r"""Adds an encoded position to features: :math:`h = f + \mathrm{Lin}(\gamma(c))`.

    Args:
        position: What c is. ``"cell"``, for the local branch, is the centroid of the points in a
            point's cell. ``"point"``, for the global branch, is the point itself.
        resolution: Cells along each axis of the grid.
        num_frequencies: L in eq. 5.

    Shapes:
        ``x`` (Q, channels) at the ``target`` points, which are by default those of ``geometry``.
    """

    def __init__(
        self, channels: int, position: str, *, resolution: int = 8, num_frequencies: int = 10
    ) -> None:
        super().__init__()
        check_choice("position", position, ("cell", "point"))
        self.position = position
        self.resolution = resolution
        self.num_frequencies = num_frequencies
        self.lin = Linear(encoding_width(num_frequencies), channels)

    def forward(self, x: Tensor, geometry: Geometry, target: Geometry | None = None) -> Tensor:
        target = target or geometry
        if self.position == "point":
            return x + self.lin(target.encoding(self.num_frequencies))
        centroids = geometry.grid(self.resolution).voxelize(geometry.pos.detach())
        per_cell = self.lin(high_frequency_encoding(centroids, self.num_frequencies))
        return x + geometry.grid(self.resolution, target).devoxelize(per_cell)
