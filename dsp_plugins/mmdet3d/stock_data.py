"""Our data sets, in the form that mmdet3d's segmentors read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from mmengine.dataset import Compose
from mmengine.registry import DATASETS, TRANSFORMS
from torch import Tensor
from torch.utils.data import Dataset

from ..data import Scene
from ..data.preprocessing import ROOM_XYZ
from ..data.sample import IGNORED
from ..errors import InputError


@DATASETS.register_module()
class ScenesForMMDet3D(Dataset):
    """One of our data sets of scenes, for mmdet3d's ``EncoderDecoder3D`` and ``SegMetric``.

    Ignored points get the label ``len(classes)``.

    Args:
        dataset: The config of the data set.
        pipeline: Steps to run on each finished item. ``tools/test.py --tta`` sets it.
        lazy_init: Whether to leave the files unread until they are needed, as ``init_model`` asks.
    """

    def __init__(self, dataset: dict, pipeline: Sequence = (), lazy_init: bool = False) -> None:
        self._config = dataset
        self.pipeline = Compose(pipeline)
        if not lazy_init:
            self.full_init()

    def full_init(self) -> None:
        """Reads the files. mmengine's runner calls it before it uses a data set."""
        preprocessing = self.dataset.preprocessing
        if preprocessing.z_origin != "scene" or ROOM_XYZ in preprocessing.features[:-1]:
            raise InputError(
                "mmdet3d's sliding windows need z_origin='scene', and any 'room_xyz' to come last."
            )

    @cached_property
    def dataset(self) -> Any:
        return DATASETS.build(self._config)

    @property
    def metainfo(self) -> dict[str, Any]:
        if "dataset" not in vars(self):
            return {}
        classes = self.dataset.classes
        labels = {"label2cat": dict(enumerate(classes)), "ignore_index": len(classes)}
        return self.dataset.metainfo | labels

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        from mmdet3d.structures import Det3DDataSample, PointData

        item, sample = self.dataset[index], Det3DDataSample()
        if isinstance(item, Scene):
            points = scene_points(item)
        else:  # Blocks are stacked, so a sparse one repeats its points.
            item = item.take(torch.arange(self.dataset.preprocessing.num_points) % len(item.pos))
            points = torch.cat([item.pos, item.x], 1)
        label = item.label.long().where(item.label != IGNORED, len(self.dataset.classes))
        sample.gt_pts_seg = PointData(pts_semantic_mask=label)
        sample.eval_ann_info = {"pts_semantic_mask": label.numpy()}
        return self.pipeline({"inputs": {"points": points}, "data_samples": sample})


@TRANSFORMS.register_module()
class MirroredViews:
    """A ``tta_pipeline`` step for :class:`ScenesForMMDet3D`: the four mirrorings in x and y."""

    def __call__(self, item: dict[str, Any]) -> dict[str, list]:
        views = []
        for axes in ([], [0], [1], [0, 1]):
            points = item["inputs"]["points"].clone()
            points[:, axes] = points[:, :2].amax(0)[axes] - points[:, axes]
            views.append({"points": points})
        return {"inputs": views, "data_samples": [item["data_samples"].clone() for _ in views]}


def scene_points(scene: Scene) -> Tensor:
    """The (N, 3 + C) positions and features of a whole scene."""
    columns = [scene.xyz, *(feature.at(slice(None)) for feature in scene.features.values())]
    return torch.cat([torch.from_numpy(column).float() for column in columns], 1)
