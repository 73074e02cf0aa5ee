"""DSPoint's high-frequency fusion (eq. 6 and 7): each branch gets the other's coordinates."""

from torch import Tensor

from ...errors import check_choice
from ...ops import Geometry, encoding_width, high_frequency_encoding
from ..dense.linear import Linear
from ..layer import Layer
from ..limits import check_counts


class HighFrequencyFusion(Layer):
    r"""Adds an encoded position to each point's features.

    .. math::
        h = x + \mathrm{Lin}(\gamma(c))

    Here γ is :func:`high_frequency_encoding`, and Lin is a linear map.

    Args:
        channels: The width of the input and of the output.
        position: What c is: ``"cell"`` for the centroid of the points in a point's voxel, as in the
            local branch, or ``"point"`` for its own position, as in the global branch.
        resolution: The number of voxels along each axis, at most 64 (default: 8).
        num_frequencies: The number of frequencies in γ (default: 10).

    Shapes:
        - Input: ``x`` (P, channels), the ``geometry`` that fills the voxels, and optionally the
          ``target`` :class:`Geometry` of the rows of ``x``, if those are other points.
        - Output: (P, channels).

    Example:
        >>> import torch
        >>> geometry = Geometry.of(torch.rand(100, 3))
        >>> HighFrequencyFusion(16, "cell")(torch.randn(100, 16), geometry).shape
        torch.Size([100, 16])
    """

    def __init__(
        self, channels: int, position: str, *, resolution: int = 8, num_frequencies: int = 10
    ) -> None:
        super().__init__()
        check_choice("position", position, ("cell", "point"))
        check_counts(channels=channels, resolution=resolution)
        check_counts(num_frequencies=num_frequencies, smallest=0)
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
