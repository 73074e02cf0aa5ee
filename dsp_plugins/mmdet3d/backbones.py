"""Our backbones under mmdet3d's contracts. They only reshape."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseModule
from mmengine.registry import MODELS

from .. import models
from ..models import Level
from .configurable import Configurable
from .feature_maps import FeatureMaps, dgcnn_maps, pack_points, pointnet2_maps


class DenseBackbone(Configurable):
    """Takes mmdet3d's (B, N, 3 + C) points, and returns its dictionary of feature maps."""

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Given ``x, pos, batch`` instead, as by our own task models, it returns levels."""
        encode = super().forward  # type: ignore[misc]
        if len(inputs) > 1:
            return encode(*inputs, **options)
        return self.feature_maps(encode(*pack_points(*inputs, **options)))

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        # Like mmdet3d's PointNet++ with no decoder, whose fp lists hold the coarsest level.
        return pointnet2_maps(levels, levels[0]) | pointnet2_maps(levels[-1:], levels[0], "fp")


@MODELS.register_module()
class DSPointBackbone(DenseBackbone, models.DSPointBackbone, BaseModule):
    """Fits the heads of both PointNet++ and DGCNN."""

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        return super().feature_maps(levels) | dgcnn_maps(levels)


@MODELS.register_module()
class DualScalePyramid(DenseBackbone, models.DualScalePyramid, BaseModule):
    """Fits the heads of both PointNet++ and DGCNN."""

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        return super().feature_maps(levels) | dgcnn_maps(levels)


@MODELS.register_module()
class DTNetBackbone(DenseBackbone, models.DTNetBackbone, BaseModule):
    """Fits PointNet++'s heads."""


@MODELS.register_module()
class DualScalePointNet2(DenseBackbone, models.DualScalePointNet2, BaseModule):
    """Fits PointNet++'s heads."""


@MODELS.register_module()
class DualScaleDGCNN(DenseBackbone, models.DualScaleDGCNN, BaseModule):
    """Fits DGCNN's head."""

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        return dgcnn_maps(levels)


# Any other backbone of the table gets the feature maps that PointNet++'s heads read.
for _backbone in models.COMPONENTS["backbone"]:
    if (_name := _backbone.__name__) not in globals():
        _bases = (DenseBackbone, _backbone, BaseModule)
        globals()[_name] = MODELS.register_module(
            module=type(BaseModule)(_name, _bases, {"__module__": __name__})
        )
