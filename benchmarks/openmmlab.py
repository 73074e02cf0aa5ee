"""Against mmdet3d's own code, and through our dense classes. It needs mmdet3d."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from mmdet3d.models.segmentors import EncoderDecoder3D
from mmdet3d.registry import MODELS
from mmengine.hub import get_config
from mmengine.registry import init_default_scope

import dsp_plugins.mmdet3d.cpu_ops  # noqa: F401
from dsp_plugins.data import Preprocessing, Scene
from dsp_plugins.inference.tiling import tiles, window_corners
from dsp_plugins.models import DualScalePyramid

from . import inputs
from .networks import NETWORKS, network_and_clouds
from .timing import Case
from .work import forward, step

HOST_ONLY = {"in_channels": 9, "resolutions": (), "heads": ()}  # With no global branches.
# Each stock config, and our backbone and head of the same kind and widths.
HOSTS = {
    "PointNet++": (
        "pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py",
        {"type": "DualScalePointNet2", "local_op": "mlp"},
        {},
    ),
    "PAConv": (
        "paconv/paconv_ssg-cuda_8xb8-cosine-200e_s3dis-seg.py",
        {"type": "DualScalePointNet2", "local_op": "paconv"},
        {},
    ),
    # The stock DGCNN has five linear maps on edges, in three layers. Ours has a layer for each.
    "DGCNN": (
        "dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5.py",
        {"type": "DualScaleDGCNN", "local_op": "edgeconv", "k": 20, "channels": (64,) * 5},
        {"up_channels": (), "channels": (512, 256), "dropout": (0, 0.5)},
    ),
}


def cases() -> Iterator[Case]:
    init_default_scope("mmdet3d")
    for name in HOSTS:
        for mode in (forward, step):
            title = f"{name}, 4 × 4,096, {mode.__name__}"
            yield Case(title, partial(segmenters, name, mode), weigh=mode is step)
    for neck in ("DualScaleNeck", "DPCTNeck"):
        yield Case(f"Stock PointNet++ with a {neck}, 4 × 4,096, step", partial(with_neck, neck))
    yield Case("Tiling 1,000,000 points over 20 m × 20 m", tiling)
    for name in [*list(NETWORKS)[:4], "pyramid"]:  # One for each backbone.
        title = f"{name}'s backbone through mmdet3d's interface, 4 clouds, step"
        yield Case(title, partial(dense, name))


def segmenters(name, mode):
    """The stock network runs on our CPU operators, since mmcv has none."""
    config, backbone, head = HOSTS[name]
    cfg, points = get_config(f"mmdet3d::{config}").model, inputs.blocks(4)
    stock = MODELS.build(cfg)
    cfg.backbone = backbone | HOST_ONLY
    widths = MODELS.build(cfg.backbone).level_channels
    cfg.decode_head = {
        "type": "PointSegmentationHead",
        "in_channels": widths,
        "num_classes": 13,
    } | head
    cfg.pop("loss_regularization", None)
    ours = MODELS.build(cfg)

    def logits(model):
        return model.decode_head(model.backbone(points)).mT

    return {
        "ours": mode(ours, partial(logits, ours)),
        "mmdet3d": mode(stock, partial(logits, stock)),
        "compiled": mode(stock, partial(torch.compile(logits), stock)),
    }


def with_neck(neck):
    """What a neck adds to the time of its host."""
    cfg, points = get_config(f"mmdet3d::{HOSTS['PointNet++'][0]}").model, inputs.blocks(4)
    hosts = {"ours": MODELS.build(cfg | {"neck": {"type": neck}}), "alone": MODELS.build(cfg)}
    return {
        label: step(host, lambda host=host: host.decode_head(host.extract_feat(points)).mT)
        for label, host in hosts.items()
    }


def tiling():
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
    return {"ours": ours, "mmdet3d": theirs}


def dense(name):
    """The cost of reshaping: a registered backbone against the packed one."""
    if name == "pyramid":
        packed, points = DualScalePyramid(9), inputs.blocks(4)
    else:
        network, points = network_and_clouds(name, 4)
        packed = network.backbone
    registered = MODELS.build(packed.config)
    rows, sizes = points.flatten(0, 1), [points.size(1)] * len(points)
    return {
        "ours": step(registered, lambda: deepest(registered(points))),
        "packed": step(packed, lambda: packed(rows[:, 3:], rows[:, :3], sizes=sizes)[-1].x),
    }


def deepest(maps):
    return maps["sa_features"][-1].mT if "sa_features" in maps else maps["fa_points"][:, :1, :1024]
