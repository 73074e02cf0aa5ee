"""Windows over a scene, so that a network which takes one block can score every point."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..data import Sample, SampleBatch, Scene
from ..data.spacing import nearest_rows
from ..errors import InputError
from ..ops.fused.elementwise import softmax

_CELLS = 2  # A window is this many of the scene's cells across.
_WORTH_OVERLAPPING = 1 / 8  # Of num_points. Sparser windows are scored once, not four times.
_BATCH_POINTS = {"cpu": 1 << 14}  # Few enough to stay in the cache.
_ACCELERATOR_BATCH_POINTS = 1 << 17
_CLOUD_COST = 256  # In points: even a tiny cloud has a whole grid of cells.

Tile = tuple[np.ndarray, Sample]  # Rows of the scene, and the input that they make.
Scored = tuple[np.ndarray, Tensor]  # Rows of the scene, and their probabilities on the CPU.
Logits = Callable[[SampleBatch], Tensor]
Progress = Callable[[np.ndarray], Iterable[np.ndarray]]


def window_corners(scene: Scene, overlap: bool = True) -> np.ndarray:
    """The first cell of each window that holds a point. With ``overlap``, half a block apart."""
    occupied, last = scene.ground_index.occupied, np.maximum(scene.ground_index.shape - _CELLS, 0)
    corners = [np.minimum(occupied // _CELLS * _CELLS, last)]
    enough = _WORTH_OVERLAPPING * scene.preprocessing.num_points
    for shift in product(range(_CELLS), repeat=2) if overlap else ():
        shifted = np.clip(occupied - shift, 0, last)
        corners.append(shifted[scene.ground_index.count(shifted, _CELLS) >= enough])
    return np.unique(np.concatenate(corners), axis=0)


def split_into_inputs(rows: np.ndarray, size: int) -> np.ndarray:
    """Splits points, in a fixed random order, into inputs that are as dense as those of training.

    The last input is filled up with points from the first.
    """
    if len(rows) <= size:
        return rows[None]
    return np.resize(np.random.default_rng(0).permutation(rows), (-(-len(rows) // size), size))


def tiles(scene: Scene, corners: Iterable[np.ndarray]) -> Iterator[Tile]:
    """The inputs of the windows that start at these cells."""
    side, extent = scene.block_size, scene.extent[:2]
    for corner in corners:
        centre = np.where(extent < side, extent / 2, (corner + 1) * side / 2)
        in_window = scene.ground_index.rows(corner, _CELLS)
        for rows in split_into_inputs(in_window, scene.preprocessing.num_points):
            yield rows, scene.block(rows, centre)


def score_windows(
    logits_of: Logits,
    scene: Scene,
    device: torch.device,
    *,
    overlap: bool = True,
    progress: Progress = iter,
) -> Iterator[Scored]:
    """Yields every point once, with its probabilities averaged over the windows that hold it.

    The windows sweep along the scene's longer side, and a point is yielded as soon as they have
    passed it, so only a narrow strip of the scene has its probabilities in memory.
    """
    corners, axis = window_corners(scene, overlap), int(np.argmax(scene.extent[:2]))
    corners = corners[np.argsort(corners[:, axis], kind="stable")]
    lines = np.split(corners, np.flatnonzero(np.diff(corners[:, axis])) + 1)
    ticks, strays = iter(progress(corners)), _StrayScores(scene)
    open_rows, totals = np.zeros(0, np.int64), None
    for number, line in enumerate(lines):
        windows = [scene.ground_index.rows(corner, _CELLS) for corner in line]
        rows, earlier = np.unique(np.concatenate([open_rows, *windows])), totals
        totals = None
        for tile_rows, scores in score_tiles(
            logits_of, tiles(scene, (next(ticks) for _ in line)), device
        ):
            if totals is None:
                totals = scores.new_zeros(len(rows), scores.size(1))
            totals.index_add_(0, torch.from_numpy(np.searchsorted(rows, tile_rows)), scores)
        assert totals is not None
        if earlier is not None:
            totals.index_add_(0, torch.from_numpy(np.searchsorted(rows, open_rows)), earlier)
        ahead = lines[number + 1] if number + 1 < len(lines) else ()
        later = [scene.ground_index.rows(corner, _CELLS) for corner in ahead]
        is_open = np.isin(rows, np.concatenate([rows[:0], *later]))
        finished = totals[torch.from_numpy(~is_open)]
        yield from strays.along_with(rows[~is_open], finished.div_(finished.sum(1, keepdim=True)))
        open_rows, totals = rows[is_open], totals[torch.from_numpy(is_open)]
    next(ticks, None)  # This completes a progress bar.


class _StrayScores:
    """A stray point is in no window, and takes the scores of the nearest point that is."""

    def __init__(self, scene: Scene) -> None:
        self.rows = self.nearest = np.flatnonzero(scene.is_stray)
        if len(self.rows):
            surface = np.flatnonzero(~scene.is_stray)
            self.nearest = surface[nearest_rows(scene.xyz[surface], scene.xyz[self.rows], 1)[:, 0]]

    def along_with(self, sorted_rows: np.ndarray, scores: Tensor) -> Iterator[Scored]:
        yield sorted_rows, scores
        if (due := np.isin(self.nearest, sorted_rows)).any():
            yield self.rows[due], scores[np.searchsorted(sorted_rows, self.nearest[due])]


@torch.no_grad()
def score_tiles(
    logits_of: Logits, inputs: Iterable[Tile], device: torch.device
) -> Iterator[Scored]:
    """Runs the network on batches of inputs. A row that is in several inputs comes up for each."""
    for batch in _batches(inputs, _BATCH_POINTS.get(device.type, _ACCELERATOR_BATCH_POINTS)):
        rows, samples = zip(*batch, strict=True)
        yield np.concatenate(rows), probabilities(logits_of(SampleBatch.of(samples, device)))


def probabilities(logits: Tensor) -> Tensor:
    """The softmax of each row, on the CPU. NaN is an error, since it would pass for class 0."""
    scores = softmax(logits.float()).cpu()
    if not scores.sum().isfinite():
        raise InputError(
            "The network's scores are NaN. Its weights are damaged, or a feature is far too large."
        )
    return scores


def _batches(inputs: Iterable[Tile], limit: int) -> Iterator[list[Tile]]:
    batch, load = [], 0
    for tile in inputs:
        batch.append(tile)
        load += max(len(tile[0]), _CLOUD_COST)
        if load >= limit:
            yield batch
            batch, load = [], 0
    if batch:
        yield batch
