"""Convolution on a voxel grid."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from ..ops import Geometry
from .layer import Layer, read_points
from .norm import BatchNorm


class VoxelConv(Layer):
    """The voxel branch of `PVCNN <https://arxiv.org/abs/1907.03739>`_, from DSPoint's Table 2.

    It voxelizes, runs a 3×3×3 convolution, batch norm and LeakyReLU twice, and devoxelizes.

    Shapes:
        ``x`` (P, channels), ``pos`` (P, 3), ``batch`` (P,) → (P, channels).
    """

    def __init__(self, channels: int, *, resolution: int = 8, trilinear: bool = False) -> None:
        super().__init__()
        self.channels = channels
        self.resolution = resolution
        self.trilinear = trilinear
        self.convs = nn.ModuleList(
            nn.Conv3d(channels, channels, 3, padding=1, bias=False) for _ in range(2)
        )
        self.norms = nn.ModuleList(BatchNorm(channels) for _ in range(2))

    def forward(
        self,
        x: Tensor,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> Tensor:
        (geometry, x), _ = read_points(self.channels, x, pos, batch, sizes)
        grid = geometry.grid(self.resolution)
        cells = grid.voxelize(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            cubes = cells.unflatten(0, (grid.num_clouds, *[self.resolution] * 3))
            cells = conv(cubes.movedim(4, 1)).movedim(1, 4).flatten(0, 3)
            cells = F.leaky_relu(norm(cells), 0.1)
        return grid.devoxelize(cells, trilinear=self.trilinear)
