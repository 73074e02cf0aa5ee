"""The papers' whole networks."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..nn.layer import Layer
from ..ops import Geometry
from .classification_head import ShapeClassificationHead
from .component import Backbone, LevelReader
from .dspoint import DSPointBackbone
from .dtnet import DTNetBackbone


class Network(Layer):
    """A backbone, an optional neck and a head.

    Shapes:
        ``x`` (P, in_channels − 3), or ``None`` for bare xyz; ``pos`` (P, 3); sorted ``batch``
        (P,), or ``sizes`` → logits, with a row for each cloud or for each point. Part segmenters
        also take the (B,) ``category`` of each shape.
    """

    def __init__(
        self, backbone: Backbone, decode_head: LevelReader, neck: LevelReader | None = None
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = neck
        self.decode_head = decode_head

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        *,
        category: Tensor | None = None,
        sizes: Sequence[int] | None = None,
    ) -> Tensor:
        levels = self.backbone(x, pos, batch, sizes=sizes)
        if self.neck is not None:
            levels = self.neck(levels)
        return self.decode_head(levels, category)


class DSPointClassifier(Network):
    """DSPoint's classifier (§4.1). Further arguments go to :class:`DSPointBackbone`."""

    def __init__(self, num_classes: int, **backbone_options: Any) -> None:
        backbone = DSPointBackbone(**backbone_options)
        super().__init__(backbone, ShapeClassificationHead(backbone.level_channels, num_classes))


class DTNetClassifier(Network):
    """DTNet's classifier (§IV-A). Further arguments go to :class:`DTNetBackbone`."""

    def __init__(self, num_classes: int, **backbone_options: Any) -> None:
        backbone = DTNetBackbone(**backbone_options)
        head = ShapeClassificationHead(
            backbone.level_channels,
            num_classes,
            point_channels=(),
            channels=(512, 256),
            dropout=(0.4, 0.5),
        )
        super().__init__(backbone, head)
