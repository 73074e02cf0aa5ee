"""The probabilities of a scene's points, by the method that suits its network."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Scene
from ..data.features import feature_table
from ..errors import InputError
from .pieces import Cells, Grid, score_cells
from .tiling import Logits, Progress, Scored, score_windows

_POINTS_AT_ONCE = 1 << 18  # Whose probabilities are copied from their cells in one go.


def score_in_parts(
    logits_of: Logits,
    scene: Scene,
    device: torch.device,
    backbone: nn.Module | None = None,
    *,
    overlap: bool = True,
    progress: Progress = iter,
) -> Iterator[Scored]:
    """Yields each row of the scene once, with its probabilities."""
    if scene.preprocessing.cell_size is None:
        yield from score_windows(logits_of, scene, device, overlap=overlap, progress=progress)
        return
    grid = grid_of(backbone)
    x = feature_table(scene.features, len(scene))
    cells, cell_of_point = Cells.of_points(scene.xyz + scene.origin, x, grid)
    by_cell = None
    for scored, scores in score_cells(logits_of, cells, grid, device):
        if len(scored) == len(cells.xyz):
            rows, places = np.arange(len(scene)), cell_of_point
        else:  # One sort serves all pieces.
            by_cell = np.argsort(cell_of_point) if by_cell is None else by_cell
            sizes = cells.weight[scored].astype(np.int64)
            places = np.repeat(np.arange(len(scored)), sizes)
            first = np.searchsorted(cell_of_point, scored, sorter=by_cell) - (
                sizes.cumsum() - sizes
            )
            rows = by_cell[first[places] + np.arange(len(places))]
        for start in range(0, len(rows), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            yield rows[part], scores.index_select(0, torch.from_numpy(places[part]))


def score_scene(
    logits_of: Logits,
    scene: Scene,
    num_classes: int,
    device: torch.device,
    backbone: nn.Module | None = None,
    *,
    overlap: bool = True,
) -> Tensor:
    """The (N, classes) probabilities of every point, on the CPU."""
    scores = torch.empty(len(scene), num_classes, device="cpu")
    for rows, part in score_in_parts(logits_of, scene, device, backbone, overlap=overlap):
        scores[rows] = part
    return scores


def grid_of(backbone: object) -> Grid:
    if not isinstance(backbone, Grid):
        raise InputError(
            f"A {type(backbone).__name__} cannot label whole scenes. Use DualScalePyramid, or a "
            "data set of blocks such as SceneFolder."
        )
    return backbone
