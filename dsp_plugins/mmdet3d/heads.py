"""Our heads, with their losses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn

from .. import models
from ..data.sample import IGNORED
from ..nn import weight_bank_penalty
from ..training.losses import HeadLosses
from .configurable import Configurable
from .feature_maps import FeatureMaps, read_levels
from .widths import InfersWidths


class HeadWithLoss(Configurable, metaclass=InfersWidths):
    """Adds the loss to a head, and lets a config leave out its ``in_channels``.

    Args:
        loss_decode: The config of a loss, or a list of them, whose values are added. The default
            is the cross-entropy, averaged over the labelled points by their class weights.
        class_weight: One weight for each class, for every loss that has none of its own.
        label_smoothing: The share of each target that the cross-entropy spreads over all classes.
            The default is 0.
        ignore_index: The label of points that count in no loss. The default is -1.
    """

    role = "decode_head"
    num_classes: int
    read_levels = staticmethod(read_levels)  # Our task models call it on a stock backbone's output.

    def __init__(
        self,
        *args: Any,
        loss_decode: Mapping | Sequence[Mapping] | None = None,
        class_weight: Sequence[float] | None = None,
        label_smoothing: float = 0.0,
        ignore_index: int = IGNORED,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.loss_decode = HeadLosses(loss_decode, self.num_classes, class_weight, label_smoothing)
        self.ignore_index = ignore_index

    def losses(self, logits: Tensor, label: Tensor, name: str) -> dict[str, Tensor]:
        """The losses of (P, classes) logits and (P,) labels. A single one has the key ``name``."""
        return self.loss_decode(logits, label.long(), self.ignore_index, name)


@MODELS.register_module()
class ShapeClassificationHead(HeadWithLoss, models.ShapeClassificationHead, BaseModule):
    """:class:`dsp_plugins.models.ShapeClassificationHead`, with a loss."""


@MODELS.register_module()
class PointSegmentationHead(HeadWithLoss, models.PointSegmentationHead, BaseModule):
    """It is also a decode head for mmdet3d's ``EncoderDecoder3D``."""

    def forward(self, levels: Any, category: Tensor | None = None) -> Tensor:
        """Given mmdet3d's feature maps in place of levels, it returns (B, classes, N) logits."""
        if not isinstance(levels, Mapping):
            return super().forward(levels, category)
        levels = read_levels(dict(levels))
        logits = super().forward(levels, category)
        return logits.unflatten(0, (levels[0].geometry.layout.num_clouds, -1)).transpose(1, 2)

    def loss(
        self, inputs: FeatureMaps, samples: Sequence[Any], train_cfg: Any
    ) -> dict[str, Tensor]:
        label = torch.cat([sample.gt_pts_seg.pts_semantic_mask for sample in samples])
        return self.losses(self(read_levels(inputs)), label, "loss_sem_seg")

    def predict(self, inputs: FeatureMaps, metas: Any, test_cfg: Any) -> Tensor:
        return self(inputs)


@MODELS.register_module()
class WeightBankLoss(nn.Module):
    """PAConv's regulariser, as a ``loss_regularization``. mmdet3d's finds only its own PAConv.

    Args:
        loss_weight: The factor on the loss. The default is the paper's 10.
    """

    def __init__(self, loss_weight: float = 10.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, modules: Iterable[nn.Module]) -> Tensor:
        return self.loss_weight * weight_bank_penalty(modules)
