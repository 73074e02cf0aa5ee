"""Our heads, with their loss."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from .. import models
from ..data.scenes.scene import IGNORED
from ..errors import InputError
from ..nn import weight_bank_penalty
from .configurable import Configurable
from .feature_maps import FeatureMaps, read_levels


class CrossEntropyHead(Configurable):
    """Adds the options of the loss to a head.

    Args:
        label_smoothing: The share of each target that is spread over all classes.
        class_weight: One weight for each class.
        ignore_index: The label that counts for nothing.
    """

    num_classes: int
    class_weight: Tensor | None
    register_buffer: Callable[..., None]
    read_levels = staticmethod(read_levels)  # Our task models call it on a stock backbone's output.

    def __init__(
        self,
        *args: Any,
        label_smoothing: float = 0.0,
        class_weight: Sequence[float] | None = None,
        ignore_index: int = IGNORED,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if class_weight is not None and len(class_weight) != self.num_classes:
            raise InputError(
                f"class_weight has {len(class_weight)} entries, but the head has "
                f"{self.num_classes} classes. Give one weight for each class."
            )
        self.label_smoothing = label_smoothing
        weight = None if class_weight is None else torch.tensor(class_weight, dtype=torch.float32)
        self.register_buffer("class_weight", weight, persistent=False)
        self.ignore_index = ignore_index

    def cross_entropy(self, logits: Tensor, label: Tensor) -> Tensor:
        """The weighted mean over the labels that count. With none, a zero that backpropagates."""
        logits, counts = logits.float(), label != self.ignore_index
        weight = self.class_weight
        total = F.cross_entropy(
            logits,
            label,
            weight,
            ignore_index=self.ignore_index,
            reduction="sum",
            label_smoothing=self.label_smoothing,
        )
        mass = counts.sum() if weight is None else (weight[label * counts] * counts).sum()
        return total / torch.where(mass > 0, mass, 1)


@MODELS.register_module()
class ShapeClassificationHead(CrossEntropyHead, models.ShapeClassificationHead, BaseModule):
    pass


@MODELS.register_module()
class PointSegmentationHead(CrossEntropyHead, models.PointSegmentationHead, BaseModule):
    """Also a decode head for mmdet3d's ``EncoderDecoder3D``."""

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
        return {"loss_sem_seg": self.cross_entropy(self(read_levels(inputs)), label.long())}

    def predict(self, inputs: FeatureMaps, metas: Any, test_cfg: Any) -> Tensor:
        return self(inputs)


@MODELS.register_module()
class WeightBankLoss(nn.Module):
    """PAConv's regulariser, as a ``loss_regularization``. mmdet3d's sees only its own PAConv."""

    def __init__(self, loss_weight: float = 10.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, modules: Iterable[nn.Module]) -> Tensor:
        return self.loss_weight * weight_bank_penalty(modules)
