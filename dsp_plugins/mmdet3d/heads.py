"""Our heads, with their loss."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from torch import Tensor
from torch.nn import functional as F

from .. import models
from .backbones import Configurable


class CrossEntropyHead(Configurable):
    """Adds the options of the loss to a head.

    Args:
        label_smoothing: The share of each target that is spread over all classes.
        class_weight: One weight for each class.
        ignore_index: The label that counts for nothing.
    """

    def __init__(
        self,
        *args: Any,
        label_smoothing: float = 0.0,
        class_weight: Sequence[float] | None = None,
        ignore_index: int = -1,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.label_smoothing = label_smoothing
        self.class_weight = class_weight
        self.ignore_index = ignore_index

    def cross_entropy(self, logits: Tensor, label: Tensor) -> Tensor:
        """The weighted mean over the labels that count. With none, a zero that backpropagates."""
        logits, counts = logits.float(), label != self.ignore_index
        weight = None if self.class_weight is None else logits.new_tensor(self.class_weight)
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
