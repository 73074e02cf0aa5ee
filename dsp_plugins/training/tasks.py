"""The models that train on mmengine alone, also for the tasks that mmdet3d lacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from mmengine.registry import MODELS
from torch import Tensor

from ..data import SampleBatch, Scene
from ..errors import InputError
from ..inference.scoring import score_scene
from ..models import Backbone


class SamplePacker(BaseDataPreprocessor):
    """Packs a loader's list of samples, on the model's device. Whole scenes stay as they are."""

    def forward(self, data: Sequence[Any], training: bool = False) -> dict[str, Any]:
        return {"inputs": data if isinstance(data[0], Scene) else SampleBatch.of(data, self.device)}


class PointTask(BaseModel):
    """A backbone, an optional neck and a head, with the ``state_dict`` keys of a ``Network``.

    Args:
        backbone: The config of one of our backbones, or of mmdet3d's PointNet++ or DGCNN.
        decode_head: The config of one of our heads.
        neck: The config of a neck. By default there is none.
        loss_regularization: The config of a loss on the weights, such as ``WeightBankLoss``.
        init_cfg: mmengine's initialisation.
    """

    def __init__(
        self,
        backbone: dict,
        decode_head: dict,
        neck: dict | None = None,
        loss_regularization: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(SamplePacker(), init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck) if neck else None
        self.decode_head = MODELS.build(decode_head)
        self.loss_regularization = loss_regularization and MODELS.build(loss_regularization)

    def forward(self, inputs: SampleBatch, data_samples: None = None, mode: str = "tensor") -> Any:
        if mode == "predict":
            return self.predict(inputs)
        logits = self.logits(inputs)
        if mode == "tensor":
            return logits
        if not self.loss_regularization:
            return self.decode_head.losses(logits, inputs.label, "loss")
        losses = self.decode_head.losses(logits, inputs.label, "loss_labels")
        return losses | {"loss_regularize": self.loss_regularization(self.modules())}

    def logits(self, batch: SampleBatch) -> Tensor:
        if isinstance(self.backbone, Backbone):
            levels = self.backbone(batch.x, batch.pos, sizes=batch.sizes)
        elif len(set(batch.sizes)) == 1:
            points = torch.cat([batch.pos, batch.x], 1).unflatten(0, (len(batch.sizes), -1))
            levels = self.decode_head.read_levels(self.backbone(points))
        else:
            raise InputError("mmdet3d's backbones need clouds of one size. Lower num_points.")
        if self.neck is not None:
            levels = self.neck(levels)
        return self.decode_head(levels, batch.category)

    def predict(self, batch: SampleBatch) -> list[Tensor]:
        """Class scores for each sample."""
        raise NotImplementedError


@MODELS.register_module()
class ShapeClassifier(PointTask):
    """Gives each cloud a class. It takes the arguments of :class:`PointTask`."""

    def predict(self, batch: SampleBatch) -> list[Tensor]:
        return list(self.logits(batch).float().softmax(1))


@MODELS.register_module()
class PointSegmentor(PointTask):
    """Gives each point a class: the parts of shapes, or the contents of scenes.

    Args:
        votes: A shape's scores are the mean over this many scales, from 0.87 to 1.15. The default
            is 1.
        overlap: Whether a scene's windows are half a block apart (the default) or a whole one.
        components: The arguments of :class:`PointTask`.
    """

    def __init__(self, *, votes: int = 1, overlap: bool = True, **components: Any) -> None:
        super().__init__(**components)
        self.scales = torch.logspace(-0.06, 0.06, votes).tolist() if votes > 1 else [1.0]
        self.overlap = overlap

    def predict(self, batch: SampleBatch | Sequence[Scene]) -> list[Tensor]:
        if not isinstance(batch, SampleBatch):
            classes, device = self.decode_head.num_classes, self.data_preprocessor.device
            return [
                score_scene(
                    self.logits, scene, classes, device, self.backbone, overlap=self.overlap
                )
                for scene in batch
            ]
        votes = [self.logits(replace(batch, pos=scale * batch.pos)) for scale in self.scales]
        return list(torch.stack(votes).float().softmax(2).mean(0).split(batch.sizes))
