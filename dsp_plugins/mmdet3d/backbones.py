"""Our backbones under mmdet3d's contracts. They add no computation of their own."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import nn

from .. import models
from ..errors import check_choice
from ..models import Level
from .configurable import Configurable
from .feature_maps import FeatureMaps, dgcnn_maps, pack_points, pointnet2_maps


class DenseBackbone(Configurable):
    """Takes mmdet3d's (B, N, 3 + C) points, and returns its dictionary of feature maps.

    Args:
        frozen_stages: How many of the first stages keep their weights and batch statistics. The
            default, -1, freezes none, as does 0.
    """

    role = "backbone"

    def __init__(self, *args: Any, frozen_stages: int = -1, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.frozen_stages = frozen_stages
        if frozen_stages > 0:
            check_choice("frozen_stages", frozen_stages, range(-1, len(self.stage_modules()) + 1))
        for module in self._frozen_modules():
            module.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Any:
        super().train(mode)
        for module in self._frozen_modules():
            module.eval()
        return self

    def stage_modules(self) -> list[list[nn.Module]]:
        """The modules of each stage, in the order in which they run."""
        return [[stage] for stage in self.stages]

    def _frozen_modules(self) -> list[nn.Module]:
        stages = self.stage_modules()[: self.frozen_stages] if self.frozen_stages > 0 else []
        return [module for stage in stages for module in stage]

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Given ``x, pos, batch`` instead, as by our own task models, it returns levels."""
        encode = super().forward
        if len(inputs) > 1:
            return encode(*inputs, **options)
        return self.feature_maps(encode(*pack_points(*inputs, **options)))

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        # Like mmdet3d's PointNet++ with no decoder, whose fp lists hold the coarsest level.
        return pointnet2_maps(levels, levels[0]) | pointnet2_maps(levels[-1:], levels[0], "fp")


@MODELS.register_module()
class DSPointBackbone(DenseBackbone, models.DSPointBackbone, BaseModule):
    """Fits the heads of both PointNet++ and DGCNN."""

    def stage_modules(self) -> list[list[nn.Module]]:
        *earlier, last = map(list, zip(self.lins, self.blocks, strict=True))
        return [*earlier, [*last, self.norm]]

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

    def stage_modules(self) -> list[list[nn.Module]]:
        stages = [*self.stages, *([] if self.global_mlp is None else [self.global_mlp])]
        return list(map(list, zip(stages, self.dpcts, strict=True)))


@MODELS.register_module()
class DualScalePointNet2(DenseBackbone, models.DualScalePointNet2, BaseModule):
    """Fits PointNet++'s heads."""


@MODELS.register_module()
class DualScaleDGCNN(DenseBackbone, models.DualScaleDGCNN, BaseModule):
    """Fits DGCNN's head."""

    def stage_modules(self) -> list[list[nn.Module]]:
        return [[stage] for stage in (*self.convs, self.global_mlp)]

    def feature_maps(self, levels: Sequence[Level]) -> FeatureMaps:
        return dgcnn_maps(levels)


# Any other backbone of the table gets the feature maps that PointNet++'s heads read.
for _backbone in models.COMPONENTS["backbone"]:
    if (_name := _backbone.__name__) not in globals():
        _bases = (DenseBackbone, _backbone, BaseModule)
        globals()[_name] = MODELS.register_module(
            module=type(BaseModule)(_name, _bases, {"__module__": __name__})
        )
