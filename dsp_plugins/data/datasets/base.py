"""What all data sets share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch.utils.data import Dataset
from torch_geometric.data import Data
from tqdm import tqdm

from ...errors import InputError
from ..io import field_name
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..scenes.scene import Scene
from ..transforms import Transform

Item = TypeVar("Item")


class PointDataset(Dataset[Sample]):
    """Samples, the names of their classes, and how they were prepared.

    Args:
        classes: The name of each class.
        preprocessing: How the samples were prepared.
        pipeline: Transforms to run on each sample, in order.
    """

    def __init__(
        self, classes: Sequence[str], preprocessing: Preprocessing, pipeline: Sequence[Transform]
    ) -> None:
        self.classes = tuple(classes)
        self.pipeline = tuple(pipeline)
        dropped = {name for step in pipeline for name in getattr(step, "dropped_features", ())}
        dropped.update(preprocessing.optional_features)
        optional = tuple(name for name in preprocessing.features if name in dropped)
        self.preprocessing = replace(preprocessing, optional_features=optional)

    @property
    def metainfo(self) -> dict[str, Any]:
        """What mmengine hands to metrics and stores in checkpoints."""
        return {"classes": self.classes, "preprocessing": self.preprocessing.to_plain()}

    def prepare_as(self, trained: Preprocessing) -> None:
        """Scales the features as they were scaled in training, for scoring a checkpoint."""

    def as_pyg(self) -> Dataset[Data]:
        """Returns the samples as ``Data(x, pos, y, category)``, for PyG's loaders.

        A whole scene is measured from its lowest corner, whose position is its (1, 3) ``origin``.
        """
        return _AsData(self)

    def load(self, index: int) -> Sample:
        """The sample before its transforms."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Sample:
        sample = self.load(index)
        for transform in self.pipeline:
            sample = transform(sample)
        return sample


class _AsData(Dataset[Data]):
    def __init__(self, samples: PointDataset) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Data:
        sample = self.samples[index]
        if isinstance(sample, Scene):
            return _whole_scene(sample)
        x = sample.x if sample.x.size(1) else None
        return Data(x=x, pos=sample.pos, y=sample.label.reshape(-1), category=sample.category)


def _whole_scene(scene: Scene) -> Data:
    """It has the same features as the blocks or crops that are cut from it."""
    points = scene.block(np.arange(len(scene)), np.zeros(2))
    x = points.x
    if scene.preprocessing.cell_size:
        present = [not feature.is_missing for feature in scene.features.values()]
        x = torch.cat([x, x.new_tensor(present).expand(len(x), -1)], 1)
    pos, origin = torch.tensor(scene.xyz, dtype=x.dtype), torch.tensor(scene.origin[None])
    return Data(x=x if x.size(1) else None, pos=pos, y=points.label, origin=origin)


def with_progress(items: Iterable[Item], description: str) -> Iterable[Item]:
    """Shows a bar on a terminal if the loop is slow, and clears it afterwards."""
    return tqdm(items, description, delay=2, leave=False, disable=None)


def missing_dataset(name: str, root: Path, layouts: Sequence[str]) -> InputError:
    state = (
        "holds none of these" if root.is_dir() else "does not exist. It should hold one of these"
    )
    return InputError(
        f"{name} was not found: {root.absolute()} {state}:\n"
        + "".join(f"  - {layout}\n" for layout in layouts)
        + "Unpack it there, or name its folder with --data-root (data_root= in Python)."
    )


def choose_names(wanted: Sequence[str] | None, known: Sequence[str], root: Path) -> list[str]:
    """``wanted``, checked against ``known``; by default, all of those."""
    if wanted is None:
        return list(known)
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if not wanted or len(set(wanted)) < len(wanted) or not set(wanted) <= set(known):
        raise InputError(
            f"{root}: cannot select {wanted}. Name each once, from: {', '.join(known)}."
        )
    return wanted


def feature_names(features: Sequence[str]) -> tuple[str, ...]:
    """The names that a user has given, as a file's fields are spelt."""
    return tuple(map(field_name, [features] if isinstance(features, str) else features))


def check_points(points: np.ndarray, path: Path, width: int) -> None:
    """Checks xyz, and where ``width`` is 6, normals."""
    if points.shape[-1] < width:
        raise InputError(f"{path}: has no normals. Use normals=False.")
    if not np.isfinite(points).all():
        raise InputError(f"{path}: has NaN or infinite values. Get the file again.")
