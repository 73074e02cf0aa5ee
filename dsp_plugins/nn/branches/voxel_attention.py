"""DSPoint's global branch."""

from torch import Tensor

from ...ops.voxels import cell_indices
from ..dense.attention import TokenAttention
from ..dense.linear import Linear
from ..inputs import Batch, Features, Positions, Sizes, source_and_target
from ..layer import Layer
from ..limits import check_counts


class VoxelAttention(Layer):
    r"""The global branch of `DSPoint <https://arxiv.org/abs/2111.10332>`_: attention among voxels.

    .. math::
        T &= \mathrm{Lin}(\mathrm{voxelize}(x)) + \mathrm{Lin}(\text{voxel index}) \\
        o &= \mathrm{devoxelize}(T + \mathrm{attention}(\mathrm{LayerNorm}(T)))

    The grid spans each cloud's bounding sphere. voxelize takes the mean of the points in each
    voxel, and devoxelize gives each point its voxel's result. The tokens T are all of the voxels,
    the empty ones too. Each Lin is a linear map, and a voxel's index is its three integers.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the tokens and of the output.
        resolution: The number of voxels along each axis, at most 64 (default: 8).
        heads: The number of attention heads. It must divide ``out_channels`` (default: 1).
        trilinear: Whether a point reads the eight voxels around it, as in the released code, and
            not only its own, as in the paper (default: False).

    Shapes:
        - Input: ``x`` (P, in_channels), ``pos`` (P, 3) and sorted ``batch`` (P,).
        - Output: (P, out_channels). If ``pos`` and ``batch`` are (source, target) pairs, the
          sources are voxelized, and there is one row for each target.

    Example:
        >>> import torch
        >>> VoxelAttention(16, 32, heads=2)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 32])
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
        check_counts(in_channels=in_channels, out_channels=out_channels, resolution=resolution)
        self.in_channels = in_channels
        self.resolution = resolution
        self.trilinear = trilinear
        self.feature_lin = Linear(in_channels, out_channels)
        self.cell_lin = Linear(3, out_channels)
        self.attention = TokenAttention(out_channels, heads)

    def forward(
        self, x: Features, pos: Positions, batch: Batch = None, *, sizes: Sizes = None
    ) -> Tensor:
        source, target = source_and_target(self.in_channels, x, pos, batch, sizes)
        grid = source.geometry.grid(self.resolution)
        place = self.cell_lin(cell_indices(self.resolution, source.x.device).to(source.x.dtype))
        tokens = self.feature_lin(grid.voxelize(source.x)) + place.repeat(grid.num_clouds, 1)
        tokens = self.attention(tokens, grid.cell_layout)
        readout = source.geometry.grid(self.resolution, target.geometry)
        return readout.devoxelize(tokens, trilinear=self.trilinear)
