"""Files, data sets, transforms and generated data. Nothing here needs mmengine."""

from .datasets.generated import GeneratedShapes
from .datasets.modelnet import ModelNet
from .preprocessing import Preprocessing
from .sample import Sample, SampleBatch

__all__ = ["GeneratedShapes", "ModelNet", "Preprocessing", "Sample", "SampleBatch"]
