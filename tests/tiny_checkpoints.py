import pytest
import torch

from dsp_plugins import models
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.data import Preprocessing
from tests.helpers import scrambled
from tests.models.cases import GRIDS

NAMES = ("_floor", "$5 wall$", "c", "d", "e")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Untrained networks whose labels vary from point to point."""
    torch.manual_seed(0)
    backbone = models.DualScalePointNet2(
        6, num_samples=(16, 4), channels=((8,), (8,)), k=4, **GRIDS
    )
    head = models.PointSegmentationHead((6, 8, 8), 5, up_channels=((8,), (32,)), channels=())
    parts = models.DSPointPartSegmenter(5, num_categories=2, channels=(8, 8), k=4, **GRIDS)
    pyramid = models.DualScalePyramid(
        5, cell_size=0.5, scales=(1, 2), channels=(8, 8), global_branch=False, depths=(1, 1)
    )
    tiles = Preprocessing(
        1000,
        ("intensity",),
        full_scales=(("intensity", 100),),
        cell_size=0.5,
        optional_features=("intensity",),
        label_field="classification",
        class_codes=(2, 5, 6, 1, 9),
        class_of_code=((2, 0), (5, 1), (3, 1), (6, 2), (1, 3), (9, 4), (0, -1)),
    )
    described = {
        "tiles": (
            models.Network(
                pyramid, models.PointSegmentationHead((5, 8), 5, up_channels=(), channels=(16,))
            ),
            tiles,
        ),
        "scene": (models.Network(backbone, head), Preprocessing(128, ("color",), 1.0, "block")),
        "parts": (parts, Preprocessing(128, categories=(("cup", 2), ("car", 3)))),
        "shape": (models.DSPointClassifier(5, channels=(8, 8), **GRIDS), Preprocessing(128)),
    }
    folder = tmp_path_factory.mktemp("checkpoints")
    for name, (network, preprocessing) in described.items():
        Checkpoint.of(scrambled(network).float(), NAMES, preprocessing).save(folder / f"{name}.pth")
    return {name: str(folder / f"{name}.pth") for name in described}
