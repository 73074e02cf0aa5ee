"""Files, data sets, transforms and generated data. Nothing here needs mmengine."""

from .datasets.generated import GeneratedRooms, GeneratedShapes
from .datasets.modelnet import ModelNet
from .datasets.s3dis import S3DIS
from .datasets.shapenet import ShapeNetPart
from .preprocessing import Preprocessing
from .sample import Sample, SampleBatch
from .scene import Scene

__all__ = [
    "S3DIS",
    "GeneratedRooms",
    "GeneratedShapes",
    "ModelNet",
    "Preprocessing",
    "Sample",
    "SampleBatch",
    "Scene",
    "ShapeNetPart",
]
