"""Our necks under mmdet3d's contracts. They follow our backbones or mmdet3d's own."""

from collections.abc import Mapping
from typing import Any

from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor

from .. import models
from ..errors import InputError
from .configurable import Configurable
from .feature_maps import FeatureMaps, pointnet2_maps, read_levels, with_levels
from .widths import InfersWidths


class DenseNeck(Configurable, metaclass=InfersWidths):
    """Takes and returns mmdet3d's feature maps, or levels in our own task models.

    A config may leave out its ``in_channels``.
    """

    role = "neck"

    def forward(self, *inputs: Any, **options: Any) -> Any:
        if isinstance(inputs[0], Mapping):
            return self.forward_maps(dict(inputs[0]))
        if isinstance(inputs[0], Tensor) or isinstance(next(iter(inputs[0]), None), Tensor):
            raise InputError(
                f"{type(self).__name__} needs the points and features of a PointNet++ or DGCNN "
                "backbone, or of one of ours, but got bare tensors, as a voxel or image backbone "
                "returns. Use it after a point backbone."
            )
        return super().forward(*inputs, **options)

    def forward_maps(self, maps: FeatureMaps) -> FeatureMaps:
        return with_levels(maps, self.forward(read_levels(maps)))


@MODELS.register_module()
class DualScaleNeck(DenseNeck, models.DualScaleNeck, BaseModule):
    """:class:`dsp_plugins.models.DualScaleNeck`, for a config."""


@MODELS.register_module()
class DPCTNeck(DenseNeck, models.DPCTNeck, BaseModule):
    """:class:`dsp_plugins.models.DPCTNeck`, for a config."""


@MODELS.register_module()
class FeatureUpsampleNeck(DenseNeck, models.FeatureUpsampleNeck, BaseModule):
    """Fills the ``fp_*`` lists, whose last entries VoteNet and GroupFree3D read."""

    def forward_maps(self, maps: FeatureMaps) -> FeatureMaps:
        levels = read_levels(maps)
        decoded = self.decode(levels)
        return pointnet2_maps(levels, levels[0]) | pointnet2_maps(decoded, levels[0], "fp")
