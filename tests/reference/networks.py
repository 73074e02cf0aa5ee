"""The whole networks, without dropout."""

import torch

from .geometry import gamma
from .layers import bn, downsample, dpct, dual_scale_block, lin, max_by, mlp


def dspoint_classifier(network, x, pos, batch):
    backbone, head = network.backbone, network.decode_head
    x = torch.cat([gamma(pos), x], 1)
    for layer, block in zip(backbone.lins, backbone.blocks, strict=True):
        x = dual_scale_block(block, lin(layer, x), pos, batch)
    pooled = max_by(batch, mlp(head.point_mlp, bn(backbone.norm, x)), int(batch.max()) + 1)
    return lin(head.classify, mlp(head.mlp, pooled))


def dtnet_levels(backbone, x, pos, batch):
    """The features, positions and batch after each DPCT layer."""
    levels = []
    x = torch.cat([pos, x], 1) if backbone.xyz_as_feature else x
    for stage, attend in zip(backbone.stages, backbone.dpcts, strict=False):
        x, centres = downsample(stage, x, pos, batch)
        pos, batch = pos[centres], batch[centres]
        x = dpct(attend.conv, x, batch)
        levels.append((x, pos, batch))
    clouds = batch.unique()
    x = max_by(batch, mlp(backbone.global_mlp, torch.cat([pos, x], 1)), len(clouds))
    return [*levels, (dpct(backbone.dpcts[-1].conv, x, clouds), 0 * pos[: len(x)], clouds)]


def dtnet_classifier(network, x, pos, batch):
    head = network.decode_head
    return lin(head.classify, mlp(head.mlp, dtnet_levels(network.backbone, x, pos, batch)[-1][0]))
