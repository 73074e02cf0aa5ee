"""A validation set cut from training data, so that no choice rests on a test score."""

from collections.abc import Sequence

from ...errors import InputError, check_choice
from ..sample import Sample
from ..transforms import Transform
from .base import PointDataset
from .either_way_up import EitherWayUp
from .folder_splits import HOLD_OUT_EVERY
from .random_blocks import SceneDataset
from .scene_crops import SceneCrops


def hold_out(dataset: PointDataset, split: str, every: int = HOLD_OUT_EVERY) -> PointDataset:
    """Returns one part of a training set: always the same one, whatever the seed.

    Args:
        dataset: The training set.
        split: ``"val"`` for the part that is held out, without augmentation, or ``"train"`` for
            the rest.
        every: One in this many of the scenes, or of each class's shapes, is held out (default: 5).
    """
    check_choice("split", split, ("train", "val"))
    if isinstance(dataset, EitherWayUp):  # Both copies of a shape stay on one side.
        return EitherWayUp(hold_out(dataset.dataset, split, every))
    held = split == "val"
    pipeline = () if held else dataset.pipeline
    if isinstance(dataset, SceneCrops):
        return dataset.subset(_part(range(len(dataset.paths)), held, every), whole=held)
    if isinstance(dataset, SceneDataset):
        scenes = [dataset.scenes[n] for n in _part(range(len(dataset.scenes)), held, every)]
        return SceneDataset(scenes, dataset.classes, held, dataset.blocks_per_epoch, pipeline)
    by_class = sorted(range(len(dataset)), key=lambda index: _kind(dataset.load(index)))
    return _Subset(dataset, _part(by_class, held, every), pipeline)


class _Subset(PointDataset):
    def __init__(
        self, dataset: PointDataset, indices: Sequence[int], pipeline: Sequence[Transform]
    ) -> None:
        super().__init__(dataset.classes, dataset.preprocessing, pipeline)
        self.dataset = dataset
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def load(self, index: int) -> Sample:
        return self.dataset.load(self.indices[index])


def _part(indices: Sequence[int], held: bool, every: int) -> list[int]:
    if min(len(indices), every) < 2:
        raise InputError(
            f"Cannot hold out one in {every} of {len(indices)} samples: both must be at least 2."
        )
    return [index for place, index in enumerate(indices) if (place % every == 0) == held]


def _kind(shape: Sample) -> int:
    return int(shape.label) if shape.category is None else shape.category
