"""Scoring a scene with a whole-scene network, in pieces that overlap by a margin.

The grids are anchored to the scan's own coordinates, so the pieces do not change the cells.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch

from ..data import SampleBatch
from ..data.scenes.point_store import Box, box_around, is_inside, widened
from ..ops import grid_subsample
from .tiling import Logits, Scored, probabilities

CELLS_IN_A_PIECE, CELLS_WITH_THE_MARGIN = 700_000, 1_000_000
EVERYWHERE = np.array([[-np.inf, -np.inf], [np.inf, np.inf]])
_WIDEST_PIECE = 8192  # In cells. In a wider piece, float32 would blur positions.
_OFF_THE_BORDER = 0.000437  # Of a cell. Rounded coordinates often lie exactly on cell borders.


@runtime_checkable
class Grid(Protocol):
    """A backbone that works on metric grids, as ``DualScalePyramid`` does."""

    finest_cell: tuple[float, ...]
    period: float
    reach: float


class Cells(NamedTuple):
    """Occupied cells of the finest grid: the mean position and features, and the points in each."""

    xyz: np.ndarray
    x: np.ndarray
    weight: np.ndarray

    @staticmethod
    def of_points(xyz: np.ndarray, x: np.ndarray, grid: Grid) -> tuple["Cells", np.ndarray]:
        """The cells of float64 points, and the cell of each point."""
        shifted = torch.from_numpy(xyz + _OFF_THE_BORDER * grid.finest_cell[0])
        cells = grid_subsample(shifted, grid.finest_cell)
        means = cells.mean(torch.from_numpy(x)).numpy()
        return Cells(cells.pos.numpy(), means, cells.counts.float().numpy()), cells.inverse.numpy()

    @staticmethod
    def merged(parts: list["Cells"], grid: Grid) -> tuple["Cells", np.ndarray]:
        """Joins cells that several parts have, and gives the new place of each part's cells."""
        xyz, x, weight = (np.concatenate(values) for values in zip(*parts, strict=True))
        if len(parts) == 1:
            return Cells(xyz, x, weight), np.arange(len(xyz))
        cells = grid_subsample(torch.from_numpy(xyz), grid.finest_cell)
        # Offsets from the plain mean are small, so float32 can hold them.
        offset = (torch.from_numpy(xyz) - cells.to_points(cells.pos)).float()
        weights = torch.from_numpy(weight)[:, None]
        means = cells.mean(torch.cat([offset, torch.from_numpy(x)], 1).mul_(weights))
        mean_weight = cells.mean(weights)
        means /= mean_weight
        merged = cells.pos + means[:, :3], means[:, 3:], mean_weight[:, 0] * cells.counts
        return Cells(*(values.contiguous().numpy() for values in merged)), cells.inverse.numpy()


def split_into_boxes(
    xy: np.ndarray, counts: np.ndarray | None, most: int, grid: Grid, box: Box = EVERYWHERE
) -> Iterator[Box]:
    """Cuts ``box`` until each part is narrow enough and holds at most ``most`` of the counts."""
    low, high = box_around(xy)
    axis, total = int(np.argmax(high - low)), len(xy) if counts is None else counts.sum()
    is_too_wide = high[axis] - low[axis] > _WIDEST_PIECE * grid.finest_cell[0]
    if not is_too_wide and (total <= most or high[axis] - low[axis] <= grid.reach):
        yield box
        return
    parts = max(2, int(np.ceil(total / most)))  # The cut leaves a whole number on each side.
    cut = low[axis] + (high[axis] - low[axis]) * (parts // 2) / parts
    for side, inside in enumerate((xy[:, axis] < cut, xy[:, axis] >= cut)):
        half = box.copy()
        half[1 - side, axis] = cut
        yield from split_into_boxes(
            xy[inside], None if counts is None else counts[inside], most, grid, half
        )


@torch.no_grad()
def score_cells(
    logits_of: Logits, cells: Cells, grid: Grid, device: torch.device, wanted: Box = EVERYWHERE
) -> Iterator[Scored]:
    """Yields the probabilities of the cells inside ``wanted``. The others serve as margin."""
    for box, rows in _pieces(cells.xyz, grid, wanted, CELLS_IN_A_PIECE):
        xyz = cells.xyz.take(rows, 0)
        inner = np.flatnonzero(is_inside(xyz, box))
        origin = np.round(xyz[inner[len(inner) // 2]] / grid.period) * grid.period
        pos = torch.from_numpy((xyz - origin).astype(np.float32)).to(device)
        x = torch.from_numpy(cells.x.take(rows, 0)).to(device)
        logits = logits_of(SampleBatch(pos, x, torch.empty(0), None, (len(pos),)))
        yield rows[inner], probabilities(logits if len(inner) == len(rows) else logits[inner])


def _pieces(
    xyz: np.ndarray, grid: Grid, wanted: Box, most: int
) -> Iterator[tuple[Box, np.ndarray]]:
    """Yields boxes that cover ``wanted``, each with the rows of its cells and of its margin."""
    core = xyz if wanted is EVERYWHERE else xyz[is_inside(xyz, wanted)]
    for box in split_into_boxes(core, None, most, grid, wanted) if len(core) else ():
        rows = np.flatnonzero(is_inside(xyz, widened(box, grid.reach)))
        # In a dense scan, or with a long reach, the margin can hold more cells than the piece.
        if len(rows) > CELLS_WITH_THE_MARGIN:
            own = core[is_inside(core, box)]
            if np.ptp(own[:, :2], axis=0).max() > grid.reach:
                yield from _pieces(xyz, grid, box, (len(own) + 1) // 2)
                continue
        yield box, rows
