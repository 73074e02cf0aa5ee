"""Convolution on a voxel grid."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from ...ops import Geometry
from ..dense.norm import BatchNorm
from ..inputs import source_and_target
from ..layer import Layer
from ..limits import check_counts


class VoxelConv(Layer):
    """The voxel branch of `PVCNN <https://arxiv.org/abs/1907.03739>`_, from DSPoint's Table 2.

    It averages the features in each voxel, runs a 3×3×3 convolution, batch norm and LeakyReLU
    twice, and gives each point the result of its voxel.

    Args:
        channels: The width of the input and of the output.
        resolution: The number of voxels along each axis, at most 64 (default: 8).
        trilinear: Whether a point reads the eight voxels around it, and not only its own
            (default: False).

    Shapes:
        - Input: ``x`` (P, channels), ``pos`` (P, 3) and sorted ``batch`` (P,).
        - Output: (P, channels).

    Example:
        >>> import torch
        >>> VoxelConv(16)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 16])
    """

    takes_geometry = True

    def __init__(self, channels: int, *, resolution: int = 8, trilinear: bool = False) -> None:
        super().__init__()
        check_counts(channels=channels, resolution=resolution)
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
        (geometry, x), _ = source_and_target(self.channels, x, pos, batch, sizes)
        grid = geometry.grid(self.resolution)
        cells = grid.voxelize(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            cubes = cells.unflatten(0, (grid.num_clouds, *[self.resolution] * 3))
            cells = conv(cubes.movedim(4, 1)).movedim(1, 4).flatten(0, 3)
            cells = F.leaky_relu(norm(cells), 0.1)
        return grid.devoxelize(cells, trilinear=self.trilinear)
