"""The co-attention of DSPoint's eq. 2."""

from torch import Tensor

from ..ops import Geometry, Layout
from .attention import attend
from .layer import Layer, Linear


class CoAttention(Layer):
    r"""Points and cells attend to each other, and each adds what it finds.

    .. math::
        h_L \mathrel{+}= A_{L \to G} \, c, \quad
        h_G \mathrel{+}= \mathrm{devoxelize}(A_{G \to L} \, h_L), \quad c = \mathrm{voxelize}(h_G)
    """

    def __init__(self, local_channels: int, global_channels: int, *, resolution: int = 8) -> None:
        super().__init__()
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
