"""The losses that a head's ``loss_decode`` can name.

mmdet's cross-entropy and focal loss and mmdet3d's Lovász loss are written out here, with their
arguments and values, so that they need neither package. Any other type comes from the registry.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import InputError, check_choice


class ClassLoss(nn.Module):
    """The base class of losses on (P, classes) logits and (P,) labels.

    Args:
        class_weight: One weight for each class. By default, all are 1.
        loss_weight: The factor on the whole loss. The default is 1.
        reduction: ``"mean"``, the default. mmdet3d's Lovász loss spells the same thing ``"none"``.
    """

    class_weight: Tensor | None

    def __init__(
        self,
        class_weight: Sequence[float] | None = None,
        loss_weight: float = 1.0,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, ("mean", "none"))
        weight = None if class_weight is None else torch.tensor(class_weight, dtype=torch.float32)
        self.register_buffer("class_weight", weight, persistent=False)
        self.loss_weight = loss_weight

    def _weighted_by_class(self, losses: Tensor) -> Tensor:
        return losses if self.class_weight is None else losses * self.class_weight


class CrossEntropyLoss(ClassLoss):
    """Softmax cross-entropy. It also takes the arguments of :class:`ClassLoss`.

    Args:
        avg_non_ignore: Whether the mean is over the labelled points only. As in mmdet, the default
            is to divide by the number of all points.
        label_smoothing: The share of each target that is spread over all classes; by default 0.
        use_sigmoid: Only ``False``, the default.
    """

    def __init__(
        self,
        avg_non_ignore: bool = False,
        label_smoothing: float = 0.0,
        use_sigmoid: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_choice("use_sigmoid", use_sigmoid, (False,))
        self.avg_non_ignore = avg_non_ignore
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, label: Tensor, ignore_index: int = -100) -> Tensor:
        total = F.cross_entropy(
            logits,
            label,
            self.class_weight,
            ignore_index=ignore_index,
            reduction="sum",
            label_smoothing=self.label_smoothing,
        )
        return self.loss_weight * total / self._divisor(label, label != ignore_index)

    def _divisor(self, label: Tensor, labelled: Tensor) -> Tensor | int:
        return labelled.sum().clamp(min=1) if self.avg_non_ignore else max(1, len(label))


class WeightedMeanCrossEntropy(CrossEntropyLoss):
    """A head's default loss. Like PyTorch's, it divides by the labelled points' total weight."""

    def _divisor(self, label: Tensor, labelled: Tensor) -> Tensor:
        weight = self.class_weight
        total = (labelled if weight is None else weight[label * labelled] * labelled).sum()
        return torch.where(total > 0, total, 1)


class FocalLoss(ClassLoss):
    """The sigmoid focal loss of Lin et al. (2017).

    It also takes the arguments of :class:`ClassLoss`.

    Args:
        gamma: The power by which easy points count less. The default is 2.
        alpha: The weight of the true class, against ``1 - alpha`` for others; by default 0.25.
        use_sigmoid: Only ``True``, the default.
    """

    def __init__(
        self, gamma: float = 2.0, alpha: float = 0.25, use_sigmoid: bool = True, **options: Any
    ) -> None:
        super().__init__(**options)
        check_choice("use_sigmoid", use_sigmoid, (True,))
        self.gamma = gamma
        self.alpha = alpha

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        target = F.one_hot(label, logits.size(1)).to(logits.dtype)
        error = (target - logits.sigmoid()).abs()
        balance = self.alpha * target + (1 - self.alpha) * (1 - target)
        entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        losses = balance * error**self.gamma * entropy
        return self.loss_weight * self._weighted_by_class(losses).mean()


class LovaszLoss(ClassLoss):
    """The Lovász-softmax loss of Berman et al. (2018), a smooth stand-in for 1 − IoU.

    It also takes the arguments of :class:`ClassLoss`.

    Args:
        classes: Those to average over: ``"present"`` (the default), ``"all"``, or a list.
        loss_type: Only ``"multi_class"``, the default.
        per_sample: Only ``False``, the default: the IoU is that of the whole batch.

    Example:
        >>> LovaszLoss()(100 * torch.eye(2)[[0, 0, 1, 1]], torch.tensor([0, 0, 1, 0]))
        tensor(0.4167)
    """

    def __init__(
        self,
        classes: str | Sequence[int] = "present",
        loss_type: str = "multi_class",
        per_sample: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        check_choice("loss_type", loss_type, ("multi_class",))
        check_choice("per_sample", per_sample, (False,))
        if isinstance(classes, str):
            check_choice("classes", classes, ("present", "all"))
        self.classes = classes

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        target = F.one_hot(label, logits.size(1)).T.contiguous().to(logits.dtype)
        errors, order = (target - logits.softmax(1).T).abs().sort(1, descending=True)
        target = target.gather(1, order)
        count = target.sum(1, keepdim=True)
        # 1 − IoU of each class, as its points are counted as wrong one by one, the worst first.
        jaccard = 1 - (count - target.cumsum(1)) / (count + (1 - target).cumsum(1))
        increase = jaccard.diff(dim=1, prepend=torch.zeros_like(count))
        losses = self._weighted_by_class((errors * increase).sum(1))
        if self.classes != "all":
            losses = losses[count[:, 0] > 0 if self.classes == "present" else list(self.classes)]
        return self.loss_weight * losses.mean()


_OWN_LOSSES = {loss.__name__: loss for loss in (CrossEntropyLoss, FocalLoss, LovaszLoss)}


class HeadLosses(nn.ModuleList):
    """The losses of a head. The arguments are the head's own, of the same names."""

    def __init__(
        self,
        loss_decode: Mapping | Sequence[Mapping] | None,
        num_classes: int,
        class_weight: Sequence[float] | None,
        label_smoothing: float,
    ) -> None:
        configs = [loss_decode] if isinstance(loss_decode, Mapping) else loss_decode
        super().__init__(
            _build_loss(dict(config), num_classes, class_weight, label_smoothing)
            for config in configs or [{"type": WeightedMeanCrossEntropy}]
        )

    def forward(
        self, logits: Tensor, label: Tensor, ignore_index: int, name: str
    ) -> dict[str, Tensor]:
        """The value of each loss. A single one has the key ``name``."""
        logits = logits.float()
        values: dict[str, Tensor] = {}
        for loss in self:
            if "ignore_index" in inspect.signature(loss.forward).parameters:
                value = loss(logits, label, ignore_index=ignore_index)
            elif (labelled := label != ignore_index).any():
                value = loss(logits[labelled], label[labelled])
            else:
                value = 0 * logits.sum()  # A zero that can be backpropagated.
            key = f"loss_{type(loss).__name__.removesuffix('Loss').lower()}"
            key = name if len(self) == 1 else key
            values[key] = values.get(key, 0) + value
        return values


def _build_loss(
    config: dict[str, Any],
    num_classes: int,
    class_weight: Sequence[float] | None,
    label_smoothing: float,
) -> nn.Module:
    kind = config.get("type")
    if isinstance(kind, str):
        kind = _OWN_LOSSES.get(kind.removeprefix("mmdet.").removeprefix("mmdet3d."), kind)
    if config.get("class_weight") is not None:
        class_weight = config["class_weight"]
    if class_weight is not None:
        _check_class_weight(class_weight, num_classes)
        config["class_weight"] = class_weight
    if isinstance(kind, type) and issubclass(kind, CrossEntropyLoss):
        config.setdefault("label_smoothing", label_smoothing)
    try:
        return MODELS.build(config | {"type": kind})
    except (KeyError, ModuleNotFoundError):
        raise InputError(
            f"loss_decode names the loss {kind!r}, which is not registered. Use "
            f"{', '.join(_OWN_LOSSES)}, or add the loss's module to custom_imports."
        ) from None


def _check_class_weight(class_weight: Sequence[float], num_classes: int) -> None:
    if len(class_weight) != num_classes:
        raise InputError(
            f"class_weight has {len(class_weight)} entries, but the head has {num_classes} "
            "classes. Give one weight for each class."
        )
    if not all(0 <= weight < float("inf") for weight in class_weight):
        raise InputError(f"class_weight must be finite and not negative, but it is {class_weight}.")
