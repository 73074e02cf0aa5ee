"""The papers' whole networks."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..nn.layer import Layer
from ..ops import Geometry
from .classification_head import ShapeClassificationHead
from .component import Backbone, LevelReader
from .dgcnn import DualScaleDGCNN
from .dspoint import DSPointBackbone
from .dtnet import DTNetBackbone
from .pointnet2 import DualScalePointNet2
from .segmentation_head import PointSegmentationHead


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


class DSPointPartSegmenter(Network):
    """DSPoint on DGCNN, for parts (§4.4). Further arguments go to :class:`DualScaleDGCNN`.

    Args:
        num_categories: Kinds of shape. With 0, it takes no ``category``.
    """

    def __init__(
        self, num_classes: int, *, num_categories: int = 16, **backbone_options: Any
    ) -> None:
        backbone = DualScaleDGCNN(**backbone_options)
        head = PointSegmentationHead(
            backbone.level_channels,
            num_classes,
            up_channels=(),
            channels=(256, 256, 128),
            dropout=(0.4, 0.4),
            num_categories=num_categories,
            category_channels=64 if num_categories else 0,
        )
        super().__init__(backbone, head)


class DSPointSceneSegmenter(Network):
    """DSPoint on PointNet++, for scenes. Further arguments go to :class:`DualScalePointNet2`.

    The paper's loss adds ``10 * weight_bank_penalty(network.modules())``.
    """

    def __init__(self, num_classes: int, **backbone_options: Any) -> None:
        backbone = DualScalePointNet2(**backbone_options)
        super().__init__(backbone, PointSegmentationHead(backbone.level_channels, num_classes))


class DTNetSegmenter(Network):
    """DTNet's U-Net (§IV-B), for parts; or with ``num_categories=0``, for scenes.

    Args:
        dpct_options: Arguments of every :class:`DPCTConv`.
    """

    def __init__(
        self,
        num_classes: int,
        *,
        in_channels: int = 3,
        num_categories: int = 16,
        **dpct_options: Any,
    ) -> None:
        backbone = DTNetBackbone(
            in_channels,
            radii=((0.1, 0.2, 0.4), (0.4, 0.8)),
            ks=((32, 64, 128), (64, 128)),
            channels=(
                ((32, 32, 64), (64, 64, 128), (64, 96, 128)),
                ((128, 128, 256), (128, 196, 256)),
            ),
            xyz_as_feature=True,
            **dpct_options,
        )
        head = PointSegmentationHead(
            backbone.level_channels,
            num_classes,
            up_channels=((256, 256), (256, 128), (128, 128)),
            power=2,
            dpct=dpct_options,
            xyz_copies=2,
            num_categories=num_categories,
        )
        super().__init__(backbone, head)
