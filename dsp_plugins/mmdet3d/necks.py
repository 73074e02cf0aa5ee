"""Our necks under mmdet3d's contracts. They follow our backbones or mmdet3d's own."""

from collections.abc import Mapping
from typing import Any

from mmengine.model import BaseModule
from mmengine.registry import MODELS

from .. import models
from .configurable import Configurable
from .feature_maps import FeatureMaps, pointnet2_maps, read_levels, with_levels


class DenseNeck(Configurable):
    """Takes and returns mmdet3d's feature maps; or, in our own task models, levels."""

    def forward(self, *inputs: Any, **options: Any) -> Any:
        if isinstance(inputs[0], Mapping):
            return self.forward_maps(dict(inputs[0]))
        return super().forward(*inputs, **options)  # type: ignore[misc]

    def forward_maps(self, maps: FeatureMaps) -> FeatureMaps:
        return with_levels(maps, self.forward(read_levels(maps)))


@MODELS.register_module()
class DualScaleNeck(DenseNeck, models.DualScaleNeck, BaseModule):
    pass


@MODELS.register_module()
class DPCTNeck(DenseNeck, models.DPCTNeck, BaseModule):
    pass


@MODELS.register_module()
class FeatureUpsampleNeck(DenseNeck, models.FeatureUpsampleNeck, BaseModule):
    """Fills the ``fp_*`` lists, whose last entries VoteNet and GroupFree3D read."""

    def forward_maps(self, maps: FeatureMaps) -> FeatureMaps:
        levels = read_levels(maps)
        decoded = self.decode(levels)
        return pointnet2_maps(levels, levels[0]) | pointnet2_maps(decoded, levels[0], "fp")
