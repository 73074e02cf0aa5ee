"""The whole networks, without dropout."""

import torch

from .geometry import farthest_points, gamma, graph, interpolate
from .layers import (
    bn,
    downsample,
    dpct,
    dual_scale_block,
    dual_scale_conv,
    edge_conv,
    lin,
    max_by,
    mlp,
    paconv,
    set_conv,
)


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


def dspoint_part_segmenter(network, x, pos, batch, category):
    backbone, head = network.backbone, network.decode_head
    layers = [edge_conv(backbone.convs[0], torch.cat([pos, x], 1), pos, batch)]
    for layer in backbone.convs[1:]:
        host, z = getattr(layer, "conv", layer), layers[-1]
        if hasattr(host, "bank"):
            out = paconv(host, z, pos, graph(pos, batch, host.k))
        else:
            out = edge_conv(host, z, pos, batch)
        layers.append(out if host is layer else dual_scale_conv(layer, out, z, pos, batch))
    local = torch.cat(layers, 1)
    pooled = max_by(batch, mlp(backbone.global_mlp, local), len(category))
    kind = (head.embed.lin.weight.T[category] * head.embed.scale + head.embed.shift).relu()
    return lin(head.classify, mlp(head.mlp, torch.cat([local, pooled[batch], kind[batch]], 1)))


def upsample(step, coarse, fine, power):
    (x, pos, batch), (skip, fine_pos, fine_batch) = coarse, fine
    near = interpolate(x, pos, batch, fine_pos, fine_batch, power)
    return mlp(step.mlp, torch.cat([near, skip], 1)), fine_pos, fine_batch


def dspoint_scene_segmenter(network, x, pos, batch, category):
    backbone, head = network.backbone, network.decode_head
    levels = [(x, pos, batch)]
    for stage, count in zip(backbone.stages, backbone.num_samples, strict=True):
        kept, z = farthest_points(pos, batch, count), torch.cat([pos, x], 1)
        if hasattr(stage.conv, "convs"):
            first, *rest = stage.conv.convs
            edges = graph(pos, batch, first.k, query=pos[kept], query_batch=batch[kept])
            out = paconv(first, z, pos, edges, kept)
            for conv in rest:
                out = paconv(conv, out, pos[kept], graph(pos[kept], batch[kept], conv.k))
        else:
            out = set_conv(stage.conv, x, pos, batch, kept)
        x, pos, batch = dual_scale_conv(stage, out, z, pos, batch, kept), pos[kept], batch[kept]
        levels.append((x, pos, batch))
    level = levels.pop()
    for step in head.decoder.steps:
        level = upsample(step, level, levels.pop(), power=1)
    return lin(head.classify, mlp(head.mlp, level[0]))


def dtnet_segmenter(network, x, pos, batch, category):
    head = network.decode_head
    kind = torch.eye(head.num_categories)[category][batch]
    levels = [(torch.cat([x, pos, pos, kind], 1), pos, batch)]
    *levels, level = levels + dtnet_levels(network.backbone, x, pos, batch)
    for step, attend in zip(head.decoder.steps, head.decoder.dpcts, strict=True):
        x, pos, batch = upsample(step, level, levels.pop(), power=2)
        level = (dpct(attend.conv, x, batch), pos, batch)
    return lin(head.classify, mlp(head.mlp, level[0]))
