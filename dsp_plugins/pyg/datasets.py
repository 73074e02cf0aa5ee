"""A PyG data set as one of ours. ``PointDataset.as_pyg`` goes the other way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..data import Preprocessing, Sample, Scene
from ..data.datasets.base import PointDataset, feature_names
from ..data.datasets.random_blocks import SceneDataset
from ..data.preprocessing import ROOM_XYZ, feature_width
from ..data.sample import IGNORED
from ..data.scenes.scene import usable_rows
from ..data.shapes.shape import shape_points, shape_sample
from ..data.transforms import Transform
from ..errors import InputError, check_choice


def from_pyg(
    dataset: Any,
    split: str = "train",
    *,
    classes: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    num_points: int = 1024,
    block_size: float | None = None,
    categories: Mapping[str, int] | None = None,
    pipeline: Sequence[Transform] = (),
) -> PointDataset:
    """Turns a PyG data set, or a list of ``Data``, into one of our data sets.

    Each item needs ``pos`` and ``y``. With one label it is a shape to classify, and with a label
    for each point it is a shape of parts, or with ``block_size`` a scene. Shapes are scaled to the
    unit ball, and a mesh to classify is sampled. A label of −1 marks a point to ignore.

    Args:
        dataset: The items. Scenes are all read at once, and shapes as they are needed.
        split: How to use them: ``"train"`` (the default) draws random points or blocks, while
            ``"val"`` and ``"test"`` give fixed points or whole scenes. It selects no items.
        classes: The name of each class. By default they are numbered up to the largest label.
        features: The names of the features, such as ``"color"`` or ``"normal"``. Each is the item's
            attribute of that name, or else the next columns of its ``x``. By default the columns
            of ``x`` are used as they are, under the names ``x0``, ``x1`` and so on.
        num_points: The most points in a sample, by default 1,024.
        block_size: For scenes, the side of a block, in the unit of ``pos``. By default ``None``.
        categories: For parts, each kind of shape and its number of parts, in the order of the
            items' ``category``. By default all shapes are of one kind.
        pipeline: Transforms to run on each sample, in order. By default there are none.

    Example:
        >>> shapes = [Data(pos=torch.rand(500, 3), y=torch.tensor([n])) for n in range(2)]
        >>> from_pyg(shapes, classes=["chair", "table"], num_points=128)[1].pos.shape
        torch.Size([128, 3])
    """
    check_choice("split", split, ("train", "val", "test"))
    if not len(dataset):
        raise InputError("The PyG data set is empty.")
    if classes is None:
        largest = max(int(_labels(dataset[index]).max()) for index in range(len(dataset)))
        classes = [str(number) for number in range(largest + 1)]
    first = dataset[0]
    if features is None:
        features = [f"x{column}" for column in range(_x_columns(first).shape[1])]
    preprocessing = Preprocessing(num_points, feature_names(features), block_size)
    if block_size is not None:
        scenes = [_scene(dataset[n], preprocessing, len(classes), n) for n in range(len(dataset))]
        return SceneDataset(scenes, classes, split != "train", None, pipeline)
    if len(_labels(first)) > 1:
        if categories and len(categories) > 1 and "category" not in first:
            raise InputError("categories names several kinds of shape, but no item has a category.")
        parts = tuple((categories or {"shape": len(classes)}).items())
        if sum(count for _, count in parts) != len(classes):
            raise InputError(f"The parts in categories must add up to the {len(classes)} classes.")
        preprocessing = replace(preprocessing, categories=parts)
    return _Shapes(dataset, split == "train", classes, preprocessing, pipeline)


class _Shapes(PointDataset):
    def __init__(self, dataset: Any, draws: bool, *common: Any) -> None:
        super().__init__(*common)
        self.items, self.draws = dataset, draws

    def __len__(self) -> int:
        return len(self.items)

    def load(self, index: int) -> Sample:
        item, settings = self.items[index], self.preprocessing
        label = _labels(item, len(self.classes), per_point=bool(settings.categories))
        xyz, fields = _numpy(item.pos), _fields(item, settings)
        if not settings.categories and "face" in item:
            mesh: Any = SimpleNamespace(xyz=xyz, fields=fields, faces=_numpy(item.face).T)
            xyz, fields = shape_points(mesh, settings.num_points)
        sample, kept = shape_sample(xyz, fields, settings, int(label[0]))
        if settings.categories:
            category = int(item.category) if len(settings.categories) > 1 else 0
            sample = replace(sample, label=torch.from_numpy(label[kept]), category=category)
        return (sample.drawn if self.draws else sample.thinned)(settings.num_points)


def _scene(item: Data, preprocessing: Preprocessing, num_classes: int, number: int) -> Scene:
    label = _labels(item, num_classes, per_point=True)
    xyz, fields = _numpy(item.pos), _fields(item, preprocessing)
    return Scene.of(xyz, fields, preprocessing, label[usable_rows(xyz, fields)], f"scene {number}")


def _labels(item: Data, num_classes: int | None = None, per_point: bool = False) -> np.ndarray:
    """Returns the item's labels as a vector. Given ``num_classes``, it also checks them."""
    if getattr(item, "pos", None) is None or item.pos.shape[1:] != (3,) or item.y is None:
        raise InputError(f"Each item needs pos of shape (points, 3) and labels y, unlike {item}.")
    label = _numpy(item.y).reshape(-1)
    if num_classes is not None:
        if len(label) != (len(item.pos) if per_point else 1):
            wanted = "a label for each point" if per_point else "one label, as the first item's"
            raise InputError(f"y must hold {wanted}, unlike that of {item}.")
        if not np.isin(label, range(IGNORED if per_point else 0, num_classes)).all():
            raise InputError(
                f"y runs from {label.min()} to {label.max()}, but classes names only the whole "
                f"numbers from 0 to {num_classes - 1}. Name every class."
            )
    return label.astype(np.int64)


def _fields(item: Data, preprocessing: Preprocessing) -> dict[str, np.ndarray]:
    fields, x = {}, _x_columns(item)
    for name in preprocessing.features:
        if name in item:
            fields[name] = _numpy(item[name])
        elif name != ROOM_XYZ and x.shape[1]:
            fields[name], x = np.split(x, [feature_width(name)], 1)
    return fields


def _x_columns(item: Data) -> np.ndarray:
    x = getattr(item, "x", None)
    return np.zeros((0, 0)) if x is None else _numpy(x).reshape(len(x), -1)


def _numpy(values: Any) -> np.ndarray:
    return torch.as_tensor(values).numpy(force=True)
