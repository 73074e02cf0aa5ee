"""The five networks, small, with five classes and two features after xyz."""

import torch

from dsp_plugins import models

SMALL_DTNET = {
    "num_samples": (24, 6),
    "radii": ((0.5, 0.9), (1.5,)),
    "ks": ((6, 12), (16,)),
    "channels": (((4, 4), (6, 8)), ((8, 16),)),
    "global_channels": (12, 16),
}
GRIDS = {"resolutions": (3, 2), "heads": (1, 2)}


def part_segmenter(**options):
    return models.DSPointPartSegmenter(
        5, in_channels=5, channels=(12, 8, 8, 6), k=6, global_channels=16, **GRIDS, **options
    )


def scene_segmenter(**options):
    backbone = models.DualScalePointNet2(
        5,
        num_samples=(24, 6),
        channels=((4, 8), (8, 6, 12)),
        k=8,
        radii=(0.8, 1.5),
        **GRIDS,
        **options,
    )
    head = models.PointSegmentationHead(backbone.level_channels, 5, up_channels=((8,), (6, 6)))
    return models.Network(backbone, head)


def dtnet_segmenter():
    backbone = models.DTNetBackbone(5, xyz_as_feature=True, **SMALL_DTNET)
    head = models.PointSegmentationHead(
        backbone.level_channels,
        5,
        up_channels=((8,), (8, 8), (4,)),
        power=2,
        dpct={},
        xyz_copies=2,
        num_categories=16,
    )
    return models.Network(backbone, head)


# Each is named after its function in tests/reference/networks.py.
NETWORKS = {
    "dspoint_classifier": lambda: models.DSPointClassifier(
        5, in_channels=5, channels=(8, 16), **GRIDS
    ),
    "dtnet_classifier": lambda: models.DTNetClassifier(5, in_channels=5, **SMALL_DTNET),
    "dspoint_part_segmenter": part_segmenter,
    "dspoint_part_segmenter-edgeconv": lambda: part_segmenter(local_op="edgeconv"),
    "dspoint_scene_segmenter": scene_segmenter,
    "dspoint_scene_segmenter-mlp": lambda: scene_segmenter(local_op="mlp"),
    "dtnet_segmenter": dtnet_segmenter,
}


def classifies(network):
    return isinstance(network.decode_head, models.ShapeClassificationHead)


def run(network, x, pos, batch=None, category=None, **options):
    """Calls any of them. By default every shape is of category 3."""
    if category is None and not classifies(network):
        count = 1 if batch is None else int(batch.max()) + 1 if len(batch) else 0
        category = torch.full((len(options.get("sizes", range(count))),), 3, device=pos.device)
    return network(x, pos, batch, category=None if classifies(network) else category, **options)
