"""A backbone for scenes of any size."""

import math
from collections.abc import Sequence

from torch import nn

from ...errors import InputError
from ...nn import DualScaleConv, LightEdgeConv
from ...nn.limits import check_counts, check_finite, check_widths
from ...ops import Geometry
from ...ops.descriptors import heights_above_lowest, shape_measures
from ...ops.grid import GridCells, occupied_cells
from ...ops.shape_formulas import NUM_SHAPE_MEASURES
from ..component import Backbone, Level, one_each
from ..config import records_config
from .pyramid_layers import PyramidStage, PyramidUpsample, mean_of_nearest

# A neighbourhood ends at this many cells of its own level, or of the coarsest one if that is less.
_RADIUS_IN_OWN_CELLS = 8
_RADIUS_IN_COARSEST_CELLS = 2


class DualScalePyramid(Backbone):
    """A pyramid of metric grids with a light local operator, a global branch and a decoder.

    It takes a scene of any size, in metres with z up, and uses only relative positions. Its levels
    are the input and the features at the input points. Every size is rounded so that a whole
    number of cells fits into ``period``.

    Args:
        in_channels: The width of the input, xyz included (default: 3).
        cell_size: The horizontal size of a cell at scale 1, in metres (default: 0.06).
        vertical_ratio: A cell's height divided by its width. About 1/3 suits aerial scans
            (default: 1).
        scales: The cell of each level, as a multiple of ``cell_size``
            (default: (1, 2.5, 6, 15, 35)).
        channels: The width of each level. The first is also that of the output
            (default: (32, 48, 64, 96, 128)).
        depths: The number of blocks in each level (default: 1 in the finest and in the coarsest,
            and 2 in the others).
        k: The number of neighbours of a cell, itself included (default: 16).
        finest_k: The same in the finest level, which takes most of the time (default: 9).
        height_scales: The plan cells, as multiples of ``cell_size``, in which a point's height
            above the lowest points is a feature. (1, 4, 15, 60) suits aerial scans. Indoors they
            would tell storeys apart (default: none).
        global_branch: Whether the first block of each level but the finest has a
            :class:`MetricAttention` (default: True).
        token_scale: The cell of its tokens, as a multiple of ``cell_size`` (default: 12).
        num_tokens: The largest number of tokens that a token attends to (default: 64).
        heads: The number of its attention heads (default: 4).
        smoothing_k: In evaluation, a cell's output is the mean over this many of the nearest cells,
            itself included, and at most ``finest_k``. With 5, rooms have few specks (default: 1).

    Attributes:
        finest_cell: The size of the finest cells along x, y and z.
        period: A shift by a multiple of this distance, along any axis, maps every grid to itself.
        reach: The margin, in metres, that a piece needs to be labelled as in the whole scan.

    Example:
        >>> import torch
        >>> backbone = DualScalePyramid()
        >>> backbone(None, 3 * torch.rand(500, 3))[-1].x.shape
        torch.Size([500, 32])
        >>> backbone.period, backbone.reach
        (10.0, 6.4)
    """

    @records_config
    def __init__(
        self,
        in_channels: int = 3,
        *,
        cell_size: float = 0.06,
        vertical_ratio: float = 1.0,
        scales: Sequence[float] = (1, 2.5, 6, 15, 35),
        channels: Sequence[int] = (32, 48, 64, 96, 128),
        depths: Sequence[int] | None = None,
        k: int = 16,
        finest_k: int = 9,
        height_scales: Sequence[float] = (),
        global_branch: bool = True,
        token_scale: float = 12,
        num_tokens: int = 64,
        heads: int = 4,
        smoothing_k: int = 1,
    ) -> None:
        super().__init__(in_channels)
        check_widths(channels=channels)
        if depths is None:
            depths = [2 if 0 < level < len(channels) - 1 else 1 for level in range(len(channels))]
        check_widths(depths=depths)
        check_counts(k=k, finest_k=finest_k, smoothing_k=smoothing_k)
        self.smoothing_k = smoothing_k
        check_finite(cell_size=cell_size, vertical_ratio=vertical_ratio, token_scale=token_scale)
        _check_increasing(scales=scales, height_scales=height_scales)
        levels = one_each(scales=scales, channels=channels, depths=depths)
        self.layer_options = {"depths": tuple(depths)}
        self.level_channels = (in_channels, channels[0])

        largest = cell_size * max(*scales, *height_scales, token_scale * global_branch)
        self.period = 10.0 ** math.ceil(math.log10(largest * max(1, vertical_ratio)) - 1e-9)

        def cell_at(scale: float) -> tuple[float, ...]:
            sizes = (scale * cell_size, scale * cell_size, scale * cell_size * vertical_ratio)
            return tuple(self.period / round(self.period / size) for size in sizes)

        self.cells = [cell_at(scale) for scale in scales]
        self.finest_cell = self.cells[0]
        self.plan_sizes = [cell_at(scale)[0] for scale in height_scales]
        token_cell = cell_at(token_scale) if global_branch else self.cells[-1]
        widest_radius = _RADIUS_IN_COARSEST_CELLS * max(self.cells[-1][0], token_cell[0])
        self.reach = 1.6 * widest_radius
        self.neighbourhoods = [
            (k if level else finest_k, min(_RADIUS_IN_OWN_CELLS * cell[0], widest_radius))
            for level, cell in enumerate(self.cells)
        ]
        attention = {"cell_size": token_cell, "reach": widest_radius, "num_tokens": num_tokens}

        self.stages = nn.ModuleList()
        previous = in_channels - 3 + len(height_scales)
        for level, (_, width, depth) in enumerate(levels):
            count, radius = self.neighbourhoods[level]
            convs: list[nn.Module] = [
                LightEdgeConv(width, width, k=count, radius=radius, cell_size=self.cells[level])
                for _ in range(depth)
            ]
            if global_branch and level:
                convs[0] = DualScaleConv(
                    convs[0], width, width, global_op="metric", global_options=attention,
                    heads=heads,
                )  # fmt: skip
            self.stages.append(PyramidStage(previous + NUM_SHAPE_MEASURES, width, convs))
            previous = width
        self.decoder = nn.ModuleList(map(PyramidUpsample, channels[1:], channels))

    def encode(self, points: Level) -> list[Level]:
        geometry, x = points.geometry, points.x
        dtype = next(self.parameters()).dtype  # Positions may be more precise than the weights.
        grids: list[GridCells] = []
        graphs, skips = [], []
        for stage, cell, (k, radius) in zip(
            self.stages, self.cells, self.neighbourhoods, strict=True
        ):
            cells = occupied_cells(geometry.pos, geometry.layout, cell)
            geometry = Geometry(cells.pos, cells.layout)
            shapes = shape_measures(geometry, k, radius, cell[0])
            inputs = [cells.mean(x), shapes]
            if self.plan_sizes and not grids:
                inputs.append(heights_above_lowest(geometry, shapes, self.plan_sizes, cell[2]))
            x = stage([part.to(dtype) for part in inputs], geometry)
            grids.append(cells)
            graphs.append(geometry.neighbours(k, radius))
            skips.append(x)
        for level in reversed(range(len(self.decoder))):
            x = self.decoder[level](x, skips[level], grids[level + 1])
        if self.smoothing_k > 1 and not self.training:
            x = mean_of_nearest(x, graphs[0], self.smoothing_k)
        return [points.with_features(grids[0].to_points(x))]


def _check_increasing(**lists: Sequence[float]) -> None:
    for name, values in lists.items():
        if not isinstance(values, Sequence):
            raise InputError(f"{name} must be a list of increasing numbers, not {values!r}.")
        for value in values:
            check_finite(may_be_zero=False, **{f"Each of {name}": value})
        if sorted(set(values)) != list(values):
            raise InputError(f"{name} must increase from fine to coarse, but it is {values!r}.")
