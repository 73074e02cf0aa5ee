"""Against mmdet3d's own code, and through our dense classes. It needs mmdet3d."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from mmdet3d.models.layers import PAConv as TheirPAConv
from mmdet3d.models.segmentors import EncoderDecoder3D
from mmengine.registry import MODELS

import dsp_plugins.mmdet3d  # noqa: F401
from dsp_plugins import models
from dsp_plugins.data import Preprocessing, Scene
from dsp_plugins.inference.tiling import tiles, window_corners
from dsp_plugins.nn import PAConv

from . import inputs, plain
from .networks import NETWORKS, forward, step
from .timing import Case


def cases() -> Iterator[Case]:
    yield from paconv()
    yield tiling()
    for name in list(NETWORKS)[:4]:  # One for each backbone.
        yield from dense(name)


def paconv() -> Iterator[Case]:
    """Theirs is handed its neighbours, since it cannot find them on a CPU. Ours also searches."""
    pos, x = inputs.shapes(4, 1024), torch.randn(4, 1024, 32)
    index = plain.nearest(pos, pos, 32).indices
    grouped = [plain.gather(values, index).permute(0, 3, 1, 2).contiguous() for values in (x, pos)]
    theirs = TheirPAConv(32, 64, 16, scorenet_cfg={
        "mlp_channels": [8, 16, 16], "score_norm": "softmax", "temp_factor": 1.0, "last_bn": False,
    })  # fmt: skip
    ours = PAConv(32, 64, variant="pointnet2")
    for mode in (forward, step):
        yield Case(
            f"PAConv, 4 × 1,024 × 32, 32→64, M 16, {mode.__name__}",
            mode(ours, lambda: ours(x.flatten(0, 1), pos.flatten(0, 1), sizes=[1024] * 4)),
            {"mmdet3d": mode(theirs, lambda: theirs(grouped)[0].max(3).values.mT)},
        )


def tiling() -> Case:
    xyz = inputs.floor(10**6)
    xyz[:, :2] *= 20 / xyz[:, :2].max(0)
    color = np.random.default_rng(0).random((len(xyz), 3), np.float32)

    def ours():
        scene = Scene.of(xyz, {"color": color}, Preprocessing(4096, ("color", "room_xyz"), 1.0))
        return list(tiles(scene, window_corners(scene)))

    segmentor, points = (
        EncoderDecoder3D.__new__(EncoderDecoder3D),
        torch.from_numpy(np.hstack([xyz, color])),
    )
    theirs = partial(segmentor._sliding_patch_generation, points, 4096, 1.0, 0.5, True)
    return Case("Tiling 1,000,000 points over 20 m × 20 m", ours, {"mmdet3d": theirs})


def dense(name) -> Iterator[Case]:
    """The cost of reshaping: a registered backbone against the packed one."""
    build, load, _, _ = NETWORKS[name]
    packed: models.Backbone = build().backbone
    registered, points = MODELS.build(packed.config), load(4)
    rows, sizes = points.flatten(0, 1), [points.size(1)] * 4
    for mode in (forward, step):
        yield Case(
            f"{packed.config['type']} through mmdet3d's interface, 4 clouds, {mode.__name__}",
            mode(registered, lambda: deepest(registered(points))),
            {"packed": mode(packed, lambda: packed(rows[:, 3:], rows[:, :3], sizes=sizes)[-1].x)},
        )


def deepest(maps):
    return maps["sa_features"][-1].mT if "sa_features" in maps else maps["fa_points"][:, :1, :1024]
