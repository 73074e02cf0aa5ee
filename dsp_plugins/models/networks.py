"""The papers' whole networks."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..nn.layer import Layer
from ..ops import Geometry
from .backbones.dgcnn import DualScaleDGCNN
from .backbones.dspoint import DSPointBackbone
from .backbones.dtnet import DTNetBackbone
from .backbones.pointnet2 import DualScalePointNet2
from .component import Backbone, LevelReader
from .heads.classification import ShapeClassificationHead
from .heads.segmentation import PointSegmentationHead


class Network(Layer):
    """A backbone, an optional neck and a head.

    Args:
        backbone: The module that turns points into levels.
        decode_head: The module that turns levels into logits.
        neck: A module between the two (default: none).

    Shapes:
        - Input: ``x`` (P, in_channels − 3), or ``None`` for bare xyz; ``pos`` (P, 3); and sorted
          ``batch`` (P,), or the list ``sizes`` of each cloud. A part segmenter also takes the
          ``category`` (B,) of each shape.
        - Output: logits, with a row for each cloud or for each point.

    Example:
        >>> import torch
        >>> backbone = DSPointBackbone()
        >>> head = PointSegmentationHead(backbone.level_channels, 13, up_channels=())
        >>> Network(backbone, head)(None, torch.rand(100, 3)).shape
        torch.Size([100, 13])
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
    """DSPoint's shape classifier (§4.1).

    Args:
        num_classes: The number of classes.
        backbone_options: Arguments of :class:`DSPointBackbone`, which lists them.

    Example:
        >>> import torch
        >>> DSPointClassifier(40)(None, torch.rand(100, 3), sizes=[60, 40]).shape
        torch.Size([2, 40])
    """

    def __init__(self, num_classes: int, **backbone_options: Any) -> None:
        backbone = DSPointBackbone(**backbone_options)
        super().__init__(backbone, ShapeClassificationHead(backbone.level_channels, num_classes))


class DTNetClassifier(Network):
    """DTNet's shape classifier (§IV-A).

    Args:
        num_classes: The number of classes.
        backbone_options: Arguments of :class:`DTNetBackbone`, which lists them.

    Example:
        >>> import torch
        >>> DTNetClassifier(40)(None, torch.rand(100, 3), sizes=[60, 40]).shape
        torch.Size([2, 40])
    """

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
    """DSPoint's part segmenter, whose host is DGCNN (§4.4).

    Args:
        num_classes: The number of classes.
        num_categories: The number of shape categories. With 0 the network takes no ``category``, as
            for scenes (default: 16).
        backbone_options: Arguments of :class:`DualScaleDGCNN`, which lists them.

    Example:
        >>> import torch
        >>> DSPointPartSegmenter(50)(None, torch.rand(100, 3), category=torch.tensor([4])).shape
        torch.Size([100, 50])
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
    """DSPoint's scene segmenter, whose host is PointNet++ (§4.4).

    The paper adds ``10 * weight_bank_penalty(network.modules())`` to the loss.

    Args:
        num_classes: The number of classes.
        backbone_options: Arguments of :class:`DualScalePointNet2`, which lists them.

    Example:
        >>> import torch
        >>> DSPointSceneSegmenter(13)(torch.rand(100, 6), torch.rand(100, 3)).shape
        torch.Size([100, 13])
    """

    def __init__(self, num_classes: int, **backbone_options: Any) -> None:
        backbone = DualScalePointNet2(**backbone_options)
        super().__init__(backbone, PointSegmentationHead(backbone.level_channels, num_classes))


class DTNetSegmenter(Network):
    """DTNet's segmenter, a U-Net for parts or for scenes (§IV-B).

    Args:
        num_classes: The number of classes.
        in_channels: The width of the input, xyz included (default: 3).
        num_categories: The number of shape categories. With 0 the network takes no ``category``, as
            for scenes (default: 16).
        dpct_options: Arguments of every :class:`DPCTConv`, which lists them.

    Example:
        >>> import torch
        >>> DTNetSegmenter(13, num_categories=0)(None, torch.rand(100, 3)).shape
        torch.Size([100, 13])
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
