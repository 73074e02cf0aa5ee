"""The layers, from the papers' equations."""

import math

import torch
from torch.nn import functional as F

from . import geometry
from .geometry import cloud_rows, gamma


def lin(layer, x):
    return x @ layer.weight.T + (0 if layer.bias is None else layer.bias)


def bn(norm, x):
    if norm.training and len(x) > 1:
        mean, var = x.mean(0), x.var(0, unbiased=False)
    else:
        mean, var = norm.running_mean, norm.running_var
    return (x - mean) / torch.sqrt(var + norm.eps) * norm.weight + norm.bias


def lbr(layer, x):
    return bn(layer.norm, lin(layer.lin, x)).relu()


def mlp(module, x):
    for layer in module.layers:
        x = lbr(layer, x)
    return x


def sum_by(i, values, count):
    return torch.stack([values[i == centre].sum(0) for centre in range(count)])


def max_by(i, values, count):
    groups = [values[i == centre] for centre in range(count)]
    return torch.stack([group.amax(0) if len(group) else group.sum(0) for group in groups])


def softmax(scores):
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def attention(q, k, v, heads):
    by_head = zip(q.chunk(heads, 1), k.chunk(heads, 1), v.chunk(heads, 1), strict=True)
    return torch.cat([softmax(q @ k.T / math.sqrt(q.size(1))) @ v for q, k, v in by_head], 1)


def paconv(conv, x, pos, edges, centres=None):
    """``centres`` are the rows of the targets, where those are a sample of the sources."""
    j, target = edges
    i = target if centres is None else centres[target]
    count = len(x if centres is None else centres)
    offset = pos[j] - pos[i]
    distance = offset.norm(dim=1, keepdim=True)
    if conv.variant == "dspoint":
        g = lbr(conv.embed, x)
        e, scored = 2 * g[j] - g[i], gamma(torch.cat([offset, pos[j]], 1), 5)
    else:
        e = torch.cat([x[j] - x[i], x[j]], 1)
        ends = [pos[i], pos[j]] if conv.variant == "dgcnn" else [pos[i]]
        scored = torch.cat([*ends, offset, distance], 1)
    s = softmax(lin(conv.score_lin, mlp(conv.score_mlp, scored)))
    out = sum(s[:, m, None] * (e @ matrix) for m, matrix in enumerate(conv.bank))
    if conv.variant == "pointnet2":
        return max_by(target, bn(conv.norm, out).relu(), count)
    return bn(conv.norm, sum_by(target, out, count)).relu()


def set_conv(conv, x, pos, batch, centres):
    j, i = geometry.graph(pos, batch, conv.k, conv.radius, pos[centres], batch[centres])
    edges = mlp(conv.mlp, torch.cat([x[j], pos[j] - pos[centres][i]], 1))
    return max_by(i, edges, len(centres))


def downsample(layer, x, pos, batch):
    centres = geometry.farthest_points(pos, batch, layer.num_samples)
    return torch.cat([set_conv(conv, x, pos, batch, centres) for conv in layer.convs], 1), centres


def token_attention(layer, tokens):
    normed = F.layer_norm(tokens, tokens.shape[1:], layer.norm.weight, layer.norm.bias)
    return tokens + attention(*lin(layer.qkv, normed).chunk(3, 1), layer.heads)


def each_cloud(pos, batch, centres):
    """Each cloud's rows, and the positions at which it is read out."""
    centres = torch.arange(len(pos)) if centres is None else centres
    return [
        (rows, pos[centres[batch[centres] == cloud]])
        for cloud, rows in enumerate(cloud_rows(batch))
    ]


def voxel_attention(layer, x, pos, batch, centres=None):
    r = layer.resolution
    cells = x.new_tensor([(a, b, c) for a in range(r) for b in range(r) for c in range(r)])
    out = []
    for rows, readout in each_cloud(pos, batch, centres):
        means = geometry.voxelize(x[rows], pos[rows], r).view(r**3, -1)
        tokens = lin(layer.feature_lin, means) + lin(layer.cell_lin, cells)
        grid = token_attention(layer.attention, tokens).view(r, r, r, -1)
        out.append(geometry.devoxelize(grid, readout, pos[rows], layer.trilinear))
    return torch.cat(out)


def cell_centroids(pos, batch, r, centres=None):
    pos = pos.detach()
    return torch.cat(
        [
            geometry.devoxelize(geometry.voxelize(pos[rows], pos[rows], r), readout, pos[rows])
            for rows, readout in each_cloud(pos, batch, centres)
        ]
    )


def dual_scale_block(block, x, pos, batch):
    local_width = 3 * (x.size(1) // 4)
    x0 = x + lin(block.pos_lin, pos)
    both = lin(block.split_lin, bn(block.split_norm, x0))
    f_g, f_l = both[:, :-local_width], both[:, -local_width:]
    edges = geometry.graph(pos, batch, block.conv.k)
    f_local = f_l + paconv(block.conv, bn(block.local_norm, f_l), pos, edges)
    f_global = voxel_attention(block.attention, f_g, pos, batch)
    centroids = cell_centroids(pos, batch, block.resolution)
    h_local = f_local + lin(block.local_fusion.lin, gamma(centroids))
    h_global = f_global + lin(block.global_fusion.lin, gamma(pos))
    x1 = x0 + lin(block.join_lin, torch.cat([h_local, h_global], 1))
    if block.feed_forward is None:
        return x1
    norm, widen, _, narrow = block.feed_forward
    return x1 + lin(narrow, F.gelu(lin(widen, bn(norm, x1))))


def dpct(conv, x, batch):
    out = []
    for rows in cloud_rows(batch):
        cloud, total = x[rows], 0
        if conv.point_qkv is not None:
            q, k, v = (cloud @ matrix.T for matrix in conv.point_qkv.weight.chunk(3))
            total = total + attention(q, k, v, conv.heads) + cloud
        if conv.channel_qkv is not None:
            qkv = ((cloud @ m.T).chunk(conv.heads, 1) for m in conv.channel_qkv.weight.chunk(3))
            count = len(cloud) if conv.channel_reduce == "mean" else 1
            heads = [
                v @ softmax(q.T @ k / count / math.sqrt(q.size(1))).T
                for q, k, v in zip(*qkv, strict=True)
            ]
            total = total + torch.cat(heads, 1) + cloud
        out.append(total)
    return torch.cat(out)


def edge_conv(conv, x, pos, batch):
    j, i = geometry.graph(x if conv.dynamic else pos, batch, conv.k)
    anchor = x[i] if conv.anchor == "centre" else x[j]
    return max_by(i, mlp(conv.mlp, torch.cat([x[j] - x[i], anchor], 1)), len(x))


def dual_scale_conv(layer, f_local, z, pos, batch, centres=None):
    """The plug-in form around a host whose input is ``z`` and whose output is ``f_local``."""
    centroids = cell_centroids(pos, batch, layer.attention.resolution, centres)
    readout = pos if centres is None else pos[centres]
    f_global = voxel_attention(layer.attention, z, pos, batch, centres)
    return 0.8 * (f_local + lin(layer.local_fusion.lin, gamma(centroids))) + 0.2 * (
        f_global + lin(layer.global_fusion.lin, gamma(readout))
    )
