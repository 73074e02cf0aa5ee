"""Backbones, necks, heads and the papers' whole networks, on packed batches."""

from .classification_head import ShapeClassificationHead
from .component import Backbone, Level
from .dspoint import DSPointBackbone
from .dtnet import DTNetBackbone
from .networks import DSPointClassifier, DTNetClassifier, Network

__all__ = [
    "Backbone",
    "DSPointBackbone",
    "DSPointClassifier",
    "DTNetBackbone",
    "DTNetClassifier",
    "Level",
    "Network",
    "ShapeClassificationHead",
]
