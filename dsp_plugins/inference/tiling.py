"""Windows over a scene, so that a network which takes one block can score every point."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..data import Sample, SampleBatch, Scene

_CELLS = 2  # A window is this many of the scene's cells across.
_WORTH_OVERLAPPING = 1 / 8  # Of num_points. Sparser windows get one opinion, not four.
_BATCH_POINTS = {"cpu": 1 << 14}  # Few enough to stay in the cache.
_ACCELERATOR_BATCH_POINTS = 1 << 17
_CLOUD_COST = 256  # In points: even a tiny cloud has a whole grid of cells.

Tile = tuple[np.ndarray, Sample]  # Rows of the scene, and the input that they make.


def window_corners(scene: Scene, overlap: bool = True) -> np.ndarray:
    """The first cell of each window that holds a point. With ``overlap``, half a block apart."""
    occupied, last = scene.ground_index.occupied, np.maximum(scene.ground_index.shape - _CELLS, 0)
    corners = [np.minimum(occupied // _CELLS * _CELLS, last)]
    enough = _WORTH_OVERLAPPING * scene.preprocessing.num_points
    for shift in product(range(_CELLS), repeat=2) if overlap else ():
        shifted = np.clip(occupied - shift, 0, last)
        corners.append(shifted[scene.ground_index.count(shifted, _CELLS) >= enough])
    return np.unique(np.concatenate(corners), axis=0)


def deal(rows: np.ndarray, size: int) -> np.ndarray:
    """Deals points, in a fixed random order, into inputs that are as dense as those of training.

    The last is topped up with points from the first.
    """
    if len(rows) <= size:
        return rows[None]
    return np.resize(np.random.default_rng(0).permutation(rows), (-(-len(rows) // size), size))


def tiles(scene: Scene, corners: Iterable[np.ndarray]) -> Iterator[Tile]:
    side, extent = scene.block_size, scene.extent[:2]
    for corner in corners:
        centre = np.where(extent < side, extent / 2, (corner + 1) * side / 2)
        for rows in deal(scene.ground_index.rows(corner, _CELLS), scene.preprocessing.num_points):
            yield rows, scene.block(rows, centre)


def score_scene(
    logits_of: Callable[[SampleBatch], Tensor],
    scene: Scene,
    num_classes: int,
    device: torch.device,
    *,
    overlap: bool = True,
    progress: Callable[[np.ndarray], Iterable[np.ndarray]] = iter,
) -> Tensor:
    """The (N, classes) probabilities of every point, averaged over its windows, on the CPU."""
    inputs = tiles(scene, progress(window_corners(scene, overlap)))
    return score_tiles(logits_of, inputs, (len(scene), num_classes), device)


@torch.no_grad()
def score_tiles(
    logits_of: Callable[[SampleBatch], Tensor],
    inputs: Iterable[Tile],
    shape: tuple[int, int],
    device: torch.device,
) -> Tensor:
    scores = torch.zeros(shape)
    for batch in _batches(inputs, _BATCH_POINTS.get(device.type, _ACCELERATOR_BATCH_POINTS)):
        rows, samples = zip(*batch, strict=True)
        probabilities = logits_of(SampleBatch.of(samples, device)).float().softmax(1)
        scores.index_add_(0, torch.from_numpy(np.concatenate(rows)), probabilities.cpu())
    return scores.div_(scores.sum(1, keepdim=True))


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
