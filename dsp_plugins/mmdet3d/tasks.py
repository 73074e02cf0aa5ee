"""Task models for what mmdet3d has none for, and for training on mmengine alone."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseDataPreprocessor, BaseModel
from mmengine.registry import MODELS
from torch import Tensor

from ..data import Sample, SampleBatch
from ..ops import Geometry


class SamplePacker(BaseDataPreprocessor):
    """Packs a loader's list of samples, on the model's device."""

    def forward(self, data: Sequence[Sample], training: bool = False) -> dict[str, SampleBatch]:
        return {"inputs": SampleBatch.of(data, self.device)}


class PointTask(BaseModel):
    """A backbone, an optional neck and a head, with the ``state_dict`` keys of a ``Network``."""

    def __init__(
        self,
        backbone: dict,
        decode_head: dict,
        neck: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(SamplePacker(), init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck) if neck else None
        self.decode_head = MODELS.build(decode_head)

    def forward(self, inputs: SampleBatch, data_samples: None = None, mode: str = "tensor") -> Any:
        if mode == "predict":
            return self.predict(inputs)
        logits = self.logits(inputs)
        if mode == "loss":
            return {"loss": self.decode_head.cross_entropy(logits, inputs.label)}
        return logits

    def logits(self, batch: SampleBatch) -> Tensor:
        levels = self.backbone(batch.x, Geometry.of(batch.pos, sizes=batch.sizes))
        if self.neck is not None:
            levels = self.neck(levels)
        return self.decode_head(levels, batch.category)

    def predict(self, batch: SampleBatch) -> list[Tensor]:
        """Class scores for each sample."""
        raise NotImplementedError


@MODELS.register_module()
class ShapeClassifier(PointTask):
    """Gives each cloud a class."""

    def predict(self, batch: SampleBatch) -> list[Tensor]:
        return list(self.logits(batch).float().softmax(1))
