"""What the data sets of scenes share: random blocks to train on, and whole scenes to score."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ...errors import InputError
from ..preprocessing import Preprocessing
from ..sample import IGNORED, Sample
from ..scenes.scene import Scene
from ..scenes.statistics import ScanStatistics, with_statistics
from ..transforms import Transform
from .base import PointDataset

_TRIES = 10  # To find a block that is worth training on.
_SPARSE_SHARE = 1 / 16  # Of num_points. Below it, a block is sparse.
_USELESS_POINTS = 4


class SceneDataset(PointDataset):
    """Scenes held in memory.

    Args:
        whole: Yield each whole :class:`Scene`, for evaluation, in place of random blocks.
        blocks_per_epoch: By default, as many as would cover the points once.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        classes: Sequence[str],
        whole: bool,
        blocks_per_epoch: int | None,
        pipeline: Sequence[Transform],
    ) -> None:
        preprocessing = scenes[0].preprocessing
        if not whole:
            statistics = [(scene.name, ScanStatistics.of(scene)) for scene in scenes]
            preprocessing = with_statistics(preprocessing, statistics)
        super().__init__(classes, preprocessing, pipeline)
        self.scenes = list(scenes)
        for scene in scenes:
            scene.prepare_as(preprocessing)
        self.whole = whole
        self.blocks_per_epoch = blocks_per_epoch
        if whole and pipeline:
            raise InputError("Whole scenes are evaluated as they are: they take no pipeline.")
        self._labelled = np.cumsum([int((scene.label != IGNORED).sum()) for scene in scenes])
        if not self._labelled[-1]:
            raise InputError("Every point's label is ignored. Check label_map.")
        if whole:
            self._length = len(scenes)
        else:
            per_block = min(self._typical_block(), self.preprocessing.num_points)
            self._length = blocks_per_epoch or math.ceil(self._labelled[-1] / per_block)

    def prepare_as(self, trained: Preprocessing) -> None:
        if not self.preprocessing.differences(trained):  # So that a resumed run saves these too.
            self.preprocessing = replace(
                self.preprocessing,
                full_scales=trained.full_scales,
                unseen_features=trained.unseen_features,
            )
        for scene in self.scenes:
            scene.prepare_as(trained)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Sample | Scene:  # type: ignore[override]
        return self.scenes[index] if self.whole else super().__getitem__(index)

    def load(self, index: int) -> Sample:
        """A random block. Scenes take their turns in proportion to their labelled points."""
        share = (range(len(self))[index] + float(torch.rand(()))) / len(self)
        scene = self._scene_at(share)
        num_points = self.preprocessing.num_points
        candidates = []
        for _ in range(_TRIES):
            centre = scene.xyz[scene.ground_index.row(float(torch.rand(()))), :2]
            rows = scene.rows_around(centre)
            labelled = int((scene.label.numpy()[rows] != IGNORED).sum())
            candidates.append((labelled, rows, centre))
            if labelled >= _SPARSE_SHARE * num_points:
                break
        _, rows, centre = max(candidates, key=lambda candidate: (candidate[0], len(candidate[1])))
        return scene.block(rows[torch.randperm(len(rows))[:num_points].numpy()], centre)

    def _scene_at(self, share: float) -> Scene:
        place = min(share * self._labelled[-1], self._labelled[-1] - 1)
        return self.scenes[np.searchsorted(self._labelled, place, "right")]

    def _typical_block(self) -> float:
        """The median number of points in a block, with advice if that is far too few."""
        rng, counts = np.random.default_rng(0), []
        for scene in map(self._scene_at, np.linspace(0, 1, 32)):
            counts.append(
                len(scene.rows_around(scene.xyz[scene.ground_index.row(rng.random()), :2]))
            )
        typical, wanted = float(np.median(counts)), self.preprocessing.num_points
        if typical < _SPARSE_SHARE * wanted:
            side = scene.block_size * math.sqrt(wanted / typical)
            advice = (
                f"A block of block_size={scene.block_size:g} typically holds {typical:g} points, "
                f"where num_points={wanted}. Try block_size={side:.2g}, "
                "or give the files' unit with unit=."
            )
            if typical < _USELESS_POINTS:
                raise InputError(advice)
            warnings.warn(advice, stacklevel=2)
        return typical
