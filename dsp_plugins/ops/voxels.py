"""A coarse grid around each cloud, and the passage of features between points and cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import check_positive
from .checks import check_xyz, checked_layout
from .gather import weighted_gather
from .layout import Layout
from .precision import at_least_float32, widest_float


@dataclass(frozen=True)
class Spheres:
    """The (B, 3) mean position of each cloud, and the (B, 1) largest distance from it."""

    centre: Tensor
    radius: Tensor

    @staticmethod
    def around(pos: Tensor, layout: Layout) -> "Spheres":
        # In float32, the order of summation would move points across cell borders.
        pos, batch = widest_float(pos.detach()), layout.batch
        centre = layout.mean(pos)
        distance = (pos - centre[batch]).norm(dim=1)
        radius = distance.new_zeros(len(centre)).scatter_reduce(0, batch, distance, "amax")
        return Spheres(centre, radius.where(radius > 0, 1)[:, None])


@dataclass(frozen=True)
class VoxelGrid:
    """Where points fall in their cloud's grid of r³ voxels, as :func:`voxel_grid` returns it.

    Voxel features are packed like points, as (B · r³, C): cloud after cloud, with z changing
    fastest. Positions get no gradient through the grid.

    Args:
        resolution: r, the number of voxels along each axis.
        num_clouds: B, the number of clouds.
        coordinates: The (P, 3) position of each point in voxels, from 0 to r − 1.
        batch: The (P,) cloud of each point.
        cell: The (P,) row of each point's voxel.

    Example:
        >>> grid = voxel_grid(torch.rand(100, 3), resolution=4)
        >>> voxels = grid.voxelize(torch.randn(100, 16))
        >>> voxels.shape, grid.devoxelize(voxels).shape
        (torch.Size([64, 16]), torch.Size([100, 16]))
    """

    resolution: int
    num_clouds: int
    coordinates: Tensor
    batch: Tensor
    cell: Tensor

    @staticmethod
    def of(pos: Tensor, batch: Tensor, spheres: Spheres, resolution: int) -> "VoxelGrid":
        """Places checked points, which need not be those that the spheres were drawn around."""
        check_positive(resolution=resolution)
        unit = (widest_float(pos.detach()) - spheres.centre[batch]) / (2 * spheres.radius)[batch]
        coordinates = (resolution * (unit + 0.5)).clamp(0, resolution - 1)
        cell = _cell_row(coordinates.round().long(), batch, resolution)
        return VoxelGrid(resolution, len(spheres.centre), coordinates, batch, cell)

    @property
    def cell_layout(self) -> Layout:
        return Layout((self.resolution**3,) * self.num_clouds, self.cell.device)

    def voxelize(self, x: Tensor) -> Tensor:
        """The mean of (P, C) ``x`` in each cell, and zeros in an empty one."""
        num_cells = self.num_clouds * self.resolution**3
        values = at_least_float32(x)
        # Not index_add: ONNX Runtime's ScatterND lets its threads race on repeated cells.
        cell = self.cell[:, None].expand_as(values)
        total = values.new_zeros(num_cells, x.size(1)).scatter_add(0, cell, values)
        count = values.new_zeros(num_cells).scatter_add(0, self.cell, values.new_ones(len(x)))
        return (total / count.clamp(min=1)[:, None]).to(x.dtype)

    def devoxelize(self, cells: Tensor, *, trilinear: bool = False) -> Tensor:
        """Gives each point its own cell's feature, or a blend of the eight cells around it."""
        if not trilinear:
            return cells.index_select(0, self.cell)
        low = self.coordinates.floor()[:, None]
        fraction = self.coordinates[:, None] - low
        step = cell_indices(2, cells.device)
        weight = torch.where(step == 1, fraction, 1 - fraction).prod(2, keepdim=True)
        corner = (low.long() + step).clamp(max=self.resolution - 1)
        index = _cell_row(corner, self.batch[:, None], self.resolution)
        return weighted_gather(cells, index, weight.to(cells.dtype)).squeeze(1)


def voxel_grid(
    pos: Tensor,
    resolution: int,
    batch: Tensor | None = None,
    *,
    sizes: Sequence[int] | None = None,
) -> VoxelGrid:
    """Divides the cube around each cloud's bounding sphere into voxels.

    Args:
        pos: The (P, 3) points.
        resolution: The number of voxels along each axis.
        batch: The (P,) sorted cloud of each point (default: a single cloud).
        sizes: The size of each cloud, in place of ``batch``. Nothing is then read back from the
            device (default: counted from ``batch``).
    """
    layout = checked_layout(pos, batch, sizes)
    check_xyz(pos)
    return VoxelGrid.of(pos, layout.batch, Spheres.around(pos, layout), resolution)


def cell_indices(resolution: int, device: torch.device) -> Tensor:
    """The (r³, 3) integer coordinates of one cloud's cells, in the order of their rows."""
    steps = torch.arange(resolution, device=device)
    return torch.stack(torch.meshgrid(steps, steps, steps, indexing="ij"), 3).flatten(0, 2)


def _cell_row(cell: Tensor, batch: Tensor, resolution: int) -> Tensor:
    x, y, z = cell.unbind(-1)
    return ((batch * resolution + x) * resolution + y) * resolution + z
