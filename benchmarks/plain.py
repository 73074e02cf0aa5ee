"""The five networks in plain batched PyTorch: cdist and topk, gathered edges, fused attention.

They read the parameters of our networks, and a test holds them to the same outputs.
"""

import math

import torch
from torch.nn import functional as F

from dsp_plugins.ops.kernels.registration import operator


def lin(layer, x):
    return F.linear(x, layer.weight, layer.bias)


def bn(norm, x):
    statistics = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
    return F.batch_norm(x.flatten(0, -2), *statistics, norm.training).view_as(x)


def lbr(layer, x):
    return F.relu(bn(layer.norm, lin(layer.lin, x)), inplace=True)


def mlp(module, x):
    for layer, rate in zip(module.layers, [*module.dropout, 0, 0, 0], strict=False):
        x = F.dropout(lbr(layer, x), rate, module.training) if rate else lbr(layer, x)
    return x


def gather(x, index):
    """(B, N, C) at (B, ...) gives (B, ..., C)."""
    first = x.size(1) * torch.arange(len(x), device=x.device).view(-1, *[1] * (index.dim() - 1))
    return x.flatten(0, 1).index_select(0, (index + first).flatten()).unflatten(0, index.shape)


def nearest(query, pos, k):
    return torch.cdist(query, pos).topk(min(k, pos.size(1)), largest=False)


def _samples(pos, count):
    return pos.new_empty(pos.size(0), min(count, pos.size(1)), dtype=torch.long)


# As one operator, it makes torch.compile neither unroll a thousand steps nor break its graph.
@operator("(Tensor pos, int count) -> Tensor", _samples, any_device=True)
def farthest_points(pos, count):
    latest = (pos - pos.mean(1, keepdim=True)).square().sum(2).argmax(1)
    gap, picked = torch.full_like(pos[..., 0], math.inf), []
    for _ in range(min(count, pos.size(1))):
        picked.append(latest)
        gap = gap.minimum((pos - gather(pos, latest[:, None])).square().sum(2))
        latest = gap.argmax(1)
    return torch.stack(picked, 1)


def gamma(c, frequencies=10):
    angles = [2**level * math.pi * c for level in range(frequencies)]
    return torch.cat([c, *(wave(angle) for angle in angles for wave in (torch.sin, torch.cos))], -1)


def by_head(x, heads):
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def attention(qkv, heads):
    q, k, v = (by_head(part, heads) for part in qkv.chunk(3, 2))
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def edge_geometry(variant, pos, centres, index):
    p_j = gather(pos, index)
    p_i = centres[:, :, None].expand_as(p_j)
    if variant == "dspoint":
        return gamma(torch.cat([p_j - p_i, p_j], 3), 5)
    ends = [p_i, p_j] if variant == "dgcnn" else [p_i]
    return torch.cat([*ends, p_j - p_i, (p_j - p_i).norm(dim=3, keepdim=True)], 3)


def paconv(conv, x, index, geometry, kept=None):
    x = x if conv.embed is None else lbr(conv.embed, x)
    x_j, x_i = gather(x, index), (x if kept is None else gather(x, kept))[:, :, None]
    e = torch.cat([x_j - x_i, x_j], 3) if conv.embed is None else 2 * x_j - x_i
    scores = lin(conv.score_lin, mlp(conv.score_mlp, geometry)).softmax(3)
    products = (e @ conv.bank.transpose(0, 1).flatten(1)).unflatten(3, (len(conv.bank), -1))
    out = (scores[..., None, :] @ products).squeeze(3)
    if conv.variant == "pointnet2":
        return bn(conv.norm, out).relu().max(2).values
    return bn(conv.norm, out.sum(2)).relu()


def global_branch(layer, x, pos, readout):
    """Its output at the ``readout`` points, and the centroids of their cells."""
    r, centre = layer.resolution, pos.mean(1, keepdim=True)
    radius = (pos - centre).norm(dim=2).amax(1)[:, None, None]

    def cell_of(points):
        cell = (r * ((points - centre) / (2 * radius) + 0.5)).clamp(0, r - 1).round().long()
        return (cell[..., 0] * r + cell[..., 1]) * r + cell[..., 2]

    values = torch.cat([x, pos, torch.ones_like(pos[..., :1])], 2)
    sums = values.new_zeros(len(x), r**3, values.size(2))
    sums = sums.scatter_add(1, cell_of(pos)[..., None].expand_as(values), values)
    means = sums[..., :-1] / sums[..., -1:].clamp(min=1)
    cells = torch.cartesian_prod(*[torch.arange(r, dtype=x.dtype, device=x.device)] * 3)
    tokens = lin(layer.feature_lin, means[..., :-3]) + lin(layer.cell_lin, cells)
    mix = layer.attention
    tokens = tokens + attention(lin(mix.qkv, mix.norm(tokens)), mix.heads)
    return gather(tokens, cell_of(readout)), gather(means[..., -3:].detach(), cell_of(readout))


def plug_in(layer, f_local, z, pos, readout):
    f_global, centroids = global_branch(layer.attention, z, pos, readout)
    return 0.8 * (f_local + lin(layer.local_fusion.lin, gamma(centroids))) + 0.2 * (
        f_global + lin(layer.global_fusion.lin, gamma(readout))
    )


def block(layer, x, pos, encoding, index, geometry):
    x = x + lin(layer.pos_lin, pos)
    f_g, f_l = lin(layer.split_lin, bn(layer.split_norm, x)).split(layer.widths, 2)
    f_local = f_l + paconv(layer.conv, bn(layer.local_norm, f_l.contiguous()), index, geometry)
    f_global, centroids = global_branch(layer.attention, f_g, pos, pos)
    h_local = f_local + lin(layer.local_fusion.lin, gamma(centroids))
    h_global = f_global + lin(layer.global_fusion.lin, encoding)
    x = x + lin(layer.join_lin, torch.cat([h_local, h_global], 2))
    norm, widen, _, narrow = layer.feed_forward
    return x + lin(narrow, F.gelu(lin(widen, bn(norm, x))))


def dpct(conv, x):
    q, k, v = (by_head(part, conv.heads) for part in lin(conv.channel_qkv, x).chunk(3, 2))
    mixed = v @ (q.mT @ k / math.sqrt(q.size(3))).softmax(3).mT
    return attention(lin(conv.point_qkv, x), conv.heads) + mixed.transpose(1, 2).flatten(2) + 2 * x


def upsample(step, coarse, fine):
    (x, pos), (skip, fine_pos) = coarse, fine
    index = nearest(fine_pos, pos, 3).indices
    weight = (gather(pos, index) - fine_pos[:, :, None]).norm(dim=3).clamp(min=1e-8) ** -step.power
    near = (gather(x, index) * (weight / weight.sum(2, keepdim=True))[..., None]).sum(2)
    return mlp(step.mlp, torch.cat([near, skip], 2)), fine_pos


def dtnet_levels(backbone, x, pos):
    levels = []
    for stage, attend in zip(backbone.stages, backbone.dpcts, strict=False):
        centres, balls = gather(pos, farthest_points(pos, stage.num_samples)), []
        for conv in stage.convs:
            distance, index = nearest(centres, pos, conv.k)
            index = index.where(distance <= conv.radius, index[..., :1])  # As PointNet++ pads.
            edges = torch.cat([gather(x, index), gather(pos, index) - centres[:, :, None]], 3)
            balls.append(mlp(conv.mlp, edges).max(2).values)
        x, pos = dpct(attend.conv, torch.cat(balls, 2)), centres
        levels.append((x, pos))
    x = mlp(backbone.global_mlp, torch.cat([pos, x], 2)).max(1, keepdim=True).values
    return [*levels, (dpct(backbone.dpcts[-1].conv, x), 0 * pos[:, :1])]


def dspoint_classifier(network, x, pos, category):
    backbone, head = network.backbone, network.decode_head
    encoding, index = gamma(pos), nearest(pos, pos, 8).indices
    geometry, x = edge_geometry("dspoint", pos, pos, index), torch.cat([encoding, x], 2)
    for layer, dual in zip(backbone.lins, backbone.blocks, strict=True):
        x = block(dual, lin(layer, x), pos, encoding, index, geometry)
    pooled = mlp(head.point_mlp, bn(backbone.norm, x)).max(1).values
    return lin(head.classify, mlp(head.mlp, pooled))


def dtnet_classifier(network, x, pos, category):
    head = network.decode_head
    return lin(head.classify, mlp(head.mlp, dtnet_levels(network.backbone, x, pos)[-1][0][:, 0]))


def dspoint_part_segmenter(network, x, pos, category):
    backbone, head = network.backbone, network.decode_head
    first, *rest = backbone.convs
    index, z = nearest(pos, pos, first.k).indices, torch.cat([pos, x], 2)
    geometry, z_j = edge_geometry("dgcnn", pos, pos, index), gather(z, index)
    layers = [mlp(first.mlp, torch.cat([z_j - z[:, :, None], z_j], 3)).max(2).values]
    for layer in rest:
        out = paconv(getattr(layer, "conv", layer), layers[-1], index, geometry)
        layers.append(plug_in(layer, out, layers[-1], pos, pos) if hasattr(layer, "conv") else out)
    x = torch.cat(layers, 2)
    kind = head.embed(F.one_hot(category, head.num_categories).to(x.dtype))
    shape = torch.cat([mlp(backbone.global_mlp, x).max(1).values, kind], 1)
    x = torch.cat([x, shape[:, None].expand(-1, x.size(1), -1)], 2)
    return lin(head.classify, mlp(head.mlp, x))


def dspoint_scene_segmenter(network, x, pos, category):
    backbone, head, levels = network.backbone, network.decode_head, [(x, pos)]
    for stage, count in zip(backbone.stages, backbone.num_samples, strict=True):
        (first, *rest), kept = stage.conv.convs, farthest_points(pos, count)
        z, centres = torch.cat([pos, x], 2), gather(pos, kept)
        index = nearest(centres, pos, first.k).indices
        out = paconv(first, z, index, edge_geometry("pointnet2", pos, centres, index), kept)
        index = nearest(centres, centres, first.k).indices
        geometry = edge_geometry("pointnet2", centres, centres, index)
        for conv in rest:
            out = paconv(conv, out, index, geometry)
        x, pos = plug_in(stage, out, z, pos, centres), centres
        levels.append((x, pos))
    level = levels.pop()
    for step in head.decoder.steps:
        level = upsample(step, level, levels.pop())
    return lin(head.classify, mlp(head.mlp, level[0]))


def dtnet_segmenter(network, x, pos, category):
    head = network.decode_head
    kind = F.one_hot(category, head.num_categories)[:, None].expand(-1, pos.size(1), -1)
    levels = [(torch.cat([x, pos, pos, kind], 2), pos)]
    *levels, level = levels + dtnet_levels(network.backbone, torch.cat([pos, x], 2), pos)
    for step, attend in zip(head.decoder.steps, head.decoder.dpcts, strict=True):
        x, pos = upsample(step, level, levels.pop())
        level = (dpct(attend.conv, x), pos)
    return lin(head.classify, mlp(head.mlp, level[0]))
