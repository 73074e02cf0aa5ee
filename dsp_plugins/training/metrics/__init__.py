"""The metrics that a config can name, and the error analysis of ``dsp test``."""

from .fragmentation import Fragmentation
from .scores import MeanIoUOfScenes, PartIoU, SceneIoU, ShapeAccuracy

__all__ = ["Fragmentation", "MeanIoUOfScenes", "PartIoU", "SceneIoU", "ShapeAccuracy"]
