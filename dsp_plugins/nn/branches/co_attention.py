"""The co-attention of DSPoint's eq. 2."""

from torch import Tensor

from ...ops import Geometry, Layout
from ...ops.fused.attention import attend
from ..dense.linear import Linear
from ..layer import Layer
from ..limits import check_counts


class CoAttention(Layer):
    r"""Lets points and voxels attend to each other, as in DSPoint's eq. 2.

    .. math::
        c &= \mathrm{voxelize}(h_G) \\
        h_L' &= h_L + \mathrm{attention}(h_L, c) \\
        h_G' &= h_G + \mathrm{devoxelize}(\mathrm{attention}(c, h_L))

    Here h_L and h_G are the outputs of the local and of the global branch, and attention(a, b) has
    one head, with queries from a and with keys and values from b.

    Args:
        local_channels: The width of h_L.
        global_channels: The width of h_G.
        resolution: The number of voxels along each axis, at most 64 (default: 8).

    Shapes:
        - Input: ``fine`` (P, local_channels), which is h_L; ``coarse`` (P, global_channels), which
          is h_G; and the points' :class:`Geometry`.
        - Output: two tensors of the same shapes.

    Example:
        >>> import torch
        >>> geometry = Geometry.of(torch.rand(100, 3))
        >>> fine, coarse = CoAttention(12, 4)(torch.randn(100, 12), torch.randn(100, 4), geometry)
        >>> fine.shape, coarse.shape
        (torch.Size([100, 12]), torch.Size([100, 4]))
    """

    def __init__(self, local_channels: int, global_channels: int, *, resolution: int = 8) -> None:
        super().__init__()
        check_counts(
            local_channels=local_channels, global_channels=global_channels, resolution=resolution
        )
        self.resolution = resolution
        self.points_ask = _CrossAttention(local_channels, global_channels)
        self.cells_ask = _CrossAttention(global_channels, local_channels)

    def forward(self, fine: Tensor, coarse: Tensor, geometry: Geometry) -> tuple[Tensor, Tensor]:
        grid = geometry.grid(self.resolution)
        cells = grid.voxelize(coarse)
        from_cells = self.points_ask(fine, geometry.layout, cells, grid.cell_layout)
        from_points = self.cells_ask(cells, grid.cell_layout, fine, geometry.layout)
        return fine + from_cells, coarse + grid.devoxelize(from_points)


class _CrossAttention(Layer):
    def __init__(self, channels: int, other_channels: int) -> None:
        super().__init__()
        self.query = Linear(channels, channels)
        self.key_value = Linear(other_channels, 2 * channels)

    def forward(self, x: Tensor, layout: Layout, other: Tensor, other_layout: Layout) -> Tensor:
        key, value = self.key_value(other).chunk(2, 1)
        return attend(self.query(x), key, value, 1, layout, other_layout)
