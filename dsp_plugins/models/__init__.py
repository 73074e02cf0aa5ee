"""Backbones, necks, heads and the papers' whole networks, on packed batches."""

from .classification_head import ShapeClassificationHead
from .component import Backbone, Level
from .dgcnn import DualScaleDGCNN
from .dspoint import DSPointBackbone
from .dtnet import DTNetBackbone
from .necks import DPCTNeck, DualScaleNeck, FeatureUpsampleNeck
from .networks import (
    DSPointClassifier,
    DSPointPartSegmenter,
    DSPointSceneSegmenter,
    DTNetClassifier,
    DTNetSegmenter,
    Network,
)
from .pointnet2 import DualScalePointNet2
from .segmentation_head import PointSegmentationHead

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
    "FeatureUpsampleNeck",
    "Level",
    "Network",
    "PointSegmentationHead",
    "ShapeClassificationHead",
]
