"""Files, data sets, transforms and generated data. Nothing here needs mmengine."""

from .datasets.either_way_up import EitherWayUp
from .datasets.generated import GeneratedRooms, GeneratedShapes
from .datasets.hold_out import hold_out
from .datasets.modelnet import ModelNet
from .datasets.s3dis import S3DIS
from .datasets.scene_crops import SceneCrops
from .datasets.scene_folder import SceneFolder
from .datasets.shape_folder import ShapeFolder
from .datasets.shapenet import ShapeNetPart
from .io import PointFile, open_points, read_points, writer_for
from .preprocessing import Preprocessing
from .sample import Sample, SampleBatch
from .scenes.scene import Scene

__all__ = [
    "S3DIS",
    "EitherWayUp",
    "GeneratedRooms",
    "GeneratedShapes",
    "ModelNet",
    "PointFile",
    "Preprocessing",
    "Sample",
    "SampleBatch",
    "Scene",
    "SceneCrops",
    "SceneFolder",
    "ShapeFolder",
    "ShapeNetPart",
    "hold_out",
    "open_points",
    "read_points",
    "writer_for",
]
