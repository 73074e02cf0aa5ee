"""Our data sets, as mmdet3d's segmentors read them."""

from typing import Any

import torch
from mmengine.registry import DATASETS
from torch.utils.data import Dataset

from ..data import Scene
from ..data.preprocessing import ROOM_XYZ
from ..data.scenes.scene import IGNORED
from ..errors import InputError


@DATASETS.register_module()
class ScenesForMMDet3D(Dataset):
    """One of our data sets of scenes, for mmdet3d's ``EncoderDecoder3D`` and ``SegMetric``.

    Ignored points get the label ``len(classes)``.
    """

    def __init__(self, dataset: dict) -> None:
        self.dataset = DATASETS.build(dataset)
        self.preprocessing = self.dataset.preprocessing
        if self.preprocessing.z_origin != "scene" or ROOM_XYZ in self.preprocessing.features[:-1]:
            raise InputError(
                "mmdet3d's sliding windows need z_origin='scene', and any 'room_xyz' to come last."
            )
        classes = self.dataset.classes
        self.metainfo = self.dataset.metainfo | {
            "label2cat": dict(enumerate(classes)),
            "ignore_index": len(classes),
        }

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        from mmdet3d.structures import Det3DDataSample, PointData

        item, sample = self.dataset[index], Det3DDataSample()
        if isinstance(item, Scene):
            columns = [item.xyz, *(feature.at(slice(None)) for feature in item.features.values())]
            points = torch.cat([torch.from_numpy(column).float() for column in columns], 1)
        else:  # Blocks are stacked, so a sparse one repeats its points.
            item = item.take(torch.arange(self.preprocessing.num_points) % len(item.pos))
            points = torch.cat([item.pos, item.x], 1)
        label = item.label.long().where(item.label != IGNORED, self.metainfo["ignore_index"])
        sample.gt_pts_seg = PointData(pts_semantic_mask=label)
        sample.eval_ann_info = {"pts_semantic_mask": label.numpy()}
        return {"inputs": {"points": points}, "data_samples": sample}
