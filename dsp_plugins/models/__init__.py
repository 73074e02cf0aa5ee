"""Backbones, necks, heads and the papers' whole networks, and tools to extend a trained model."""

from .backbones.dgcnn import DualScaleDGCNN
from .backbones.dspoint import DSPointBackbone
from .backbones.dtnet import DTNetBackbone
from .backbones.pointnet2 import DualScalePointNet2
from .backbones.pyramid import DualScalePyramid
from .component import Backbone, Component, Level
from .finetuning.freezing import freeze_host, unfreeze
from .finetuning.wrapping import wrap_convs
from .heads.classification import ShapeClassificationHead
from .heads.segmentation import PointSegmentationHead
from .necks import DPCTNeck, DualScaleNeck, FeatureUpsampleNeck
from .networks import (
    DSPointClassifier,
    DSPointPartSegmenter,
    DSPointSceneSegmenter,
    DTNetClassifier,
    DTNetSegmenter,
    Network,
)

# The components of each role in a network. A checkpoint can name only these, and
# dsp_plugins.mmdet3d registers each backbone for use in configs.
COMPONENTS: dict[str, tuple[type[Component], ...]] = {
    "backbone": (
        DSPointBackbone,
        DTNetBackbone,
        DualScaleDGCNN,
        DualScalePointNet2,
        DualScalePyramid,
    ),
    "neck": (DPCTNeck, DualScaleNeck, FeatureUpsampleNeck),
    "decode_head": (PointSegmentationHead, ShapeClassificationHead),
}

__all__ = [
    "Backbone",
    "DPCTNeck",
    "DSPointBackbone",
    "DSPointClassifier",
    "DSPointPartSegmenter",
    "DSPointSceneSegmenter",
    "DTNetBackbone",
    "DTNetClassifier",
    "DTNetSegmenter",
    "DualScaleDGCNN",
    "DualScaleNeck",
    "DualScalePointNet2",
    "DualScalePyramid",
    "FeatureUpsampleNeck",
    "Level",
    "Network",
    "PointSegmentationHead",
    "ShapeClassificationHead",
    "freeze_host",
    "unfreeze",
    "wrap_convs",
]
