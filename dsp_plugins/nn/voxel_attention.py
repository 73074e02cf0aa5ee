"""DSPoint's global branch."""

from torch import Tensor

from ..ops.voxels import cell_indices
from .attention import TokenAttention
from .layer import Batch, Features, Layer, Linear, Positions, Sizes, read_points


class VoxelAttention(Layer):
    r"""Attention among the cells of a coarse grid: `DSPoint <https://arxiv.org/abs/2111.10332>`_.

    .. math::
        T = \mathrm{Lin}(\mathrm{voxelize}(x)) + \mathrm{Lin}(\text{cell index}), \quad
        o = \mathrm{devoxelize}(T + \mathrm{attention}(\mathrm{LayerNorm}(T)))

    All r³ cells are tokens, the empty ones too.

    Args:
        resolution: r, the cells along each axis.
        trilinear: Blend the eight cells around a point, as the released code does. The paper
            gives each point its own cell.

    Shapes:
        ``x`` (P, in_channels), ``pos`` (P, 3), ``batch`` (P,) → (P, out_channels). Given
        (source, target) pairs, it voxelizes the sources and reads out at the targets.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        resolution: int = 8,
        heads: int = 1,
        trilinear: bool = False,
    ) -> None:
        super().__init__()
        self.resolution = resolution
        self.trilinear = trilinear
        self.feature_lin = Linear(in_channels, out_channels)
        self.cell_lin = Linear(3, out_channels)
        self.attention = TokenAttention(out_channels, heads)

    def forward(
        self, x: Features, pos: Positions, batch: Batch = None, *, sizes: Sizes = None
    ) -> Tensor:
        source, target = read_points(self.feature_lin.in_features, x, pos, batch, sizes)
        grid = source.geometry.grid(self.resolution)
        place = self.cell_lin(cell_indices(self.resolution, source.x.device).to(source.x.dtype))
        tokens = self.feature_lin(grid.voxelize(source.x)) + place.repeat(grid.num_clouds, 1)
        tokens = self.attention(tokens, grid.cell_layout)
        readout = source.geometry.grid(self.resolution, target.geometry)
        return readout.devoxelize(tokens, trilinear=self.trilinear)
