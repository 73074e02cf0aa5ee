"""The layers, from the papers' equations."""

import math
from itertools import product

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

    local_place, global_place = block.fusion_places
    to_local = to_global = 0
    if local_place != "none":
        to_local = lin(block.local_fusion.lin, gamma(cell_centroids(pos, batch, block.resolution)))
    if global_place != "none":
        to_global = lin(block.global_fusion.lin, gamma(pos))

    f_l = f_l + to_local * (local_place == "front")
    f_g = f_g + to_global * (global_place == "front")
    f_local = f_l + BRANCHES[type(block.conv).__name__](
        block.conv, bn(block.local_norm, f_l), pos, batch
    )
    f_global = BRANCHES[type(block.attention).__name__](block.attention, f_g, pos, batch)
    h_local = f_local + to_local * (local_place == "back")
    h_global = f_global + to_global * (global_place == "back")
    if block.exchange is not None:
        h_local, h_global = co_attention(block.exchange, h_local, h_global, pos, batch)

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


def edge_conv(conv, x, pos, batch, centres=slice(None)):
    space = x if conv.dynamic else pos
    j, i = geometry.graph(space, batch, conv.k, query=space[centres], query_batch=batch[centres])
    x_i = x[centres][i]
    anchor = x_i if conv.anchor == "centre" else x[j]
    return max_by(i, mlp(conv.mlp, torch.cat([x[j] - x_i, anchor], 1)), len(x[centres]))


def dual_scale_conv(layer, f_local, z, pos, batch, centres=None):
    """The plug-in form around a host whose input is ``z`` and whose output is ``f_local``."""
    centroids = cell_centroids(pos, batch, layer.attention.resolution, centres)
    readout = pos if centres is None else pos[centres]
    f_global = voxel_attention(layer.attention, z, pos, batch, centres)
    return 0.8 * (f_local + lin(layer.local_fusion.lin, gamma(centroids))) + 0.2 * (
        f_global + lin(layer.global_fusion.lin, gamma(readout))
    )


def kpconv(conv, x, pos, batch):
    j, i = geometry.graph(pos, batch, conv.k, conv.radius)
    out = 0
    for point, matrix in zip(conv.kernel_points, conv.bank, strict=True):
        distance = (pos[j] - pos[i] - point).norm(dim=1, keepdim=True)
        out = out + (1 - distance / (0.48 * conv.radius)).clamp(min=0) * (x[j] @ matrix)
    return sum_by(i, out, len(x))


def pointconv(conv, x, pos, batch):
    j, i = geometry.graph(pos, batch, conv.k)
    gaussian = torch.exp(-geometry.squared_distances(pos, pos).detach() / (2 * conv.bandwidth**2))
    inverse = 1 / (gaussian * (batch[:, None] == batch)).sum(1, keepdim=True)
    hidden, last = conv.density_mlp, conv.density_lin
    s = lin(last, mlp(hidden, inverse[j] / max_by(i, inverse[j], len(x))[i])).sigmoid()
    features = lbr(conv.edge_mlp, torch.cat([pos[j] - pos[i], x[j]], 1))
    outer = torch.einsum("ec,ew->ecw", s * features, mlp(conv.weight_mlp, pos[j] - pos[i]))
    return lbr(conv.out_mlp, sum_by(i, outer.flatten(1), len(x)))


def dynamic_kernel(conv, x, pos, batch):
    j, i = geometry.graph(pos, batch, conv.k)
    hidden, last = conv.hidden, conv.kernel
    return sum_by(i, lin(last, lbr(hidden, pos[j] - pos[i])) * x[j], len(x))


def voxel_conv(layer, x, pos, batch):
    r, rows = layer.resolution, cloud_rows(batch)
    grids = torch.stack([geometry.voxelize(x[own], pos[own], r) for own in rows])
    for conv, norm in zip(layer.convs, layer.norms, strict=True):
        padded = F.pad(grids, (0, 0, 1, 1, 1, 1, 1, 1))
        grids = sum(
            padded[:, a : a + r, b : b + r, c : c + r] @ conv.weight[:, :, a, b, c].T
            for a, b, c in product(range(3), repeat=3)
        )
        grids = F.leaky_relu(bn(norm, grids.flatten(0, 3)), 0.1).view_as(grids)
    return torch.cat(
        [
            geometry.devoxelize(grid, pos[own], pos[own], layer.trilinear)
            for grid, own in zip(grids, rows, strict=True)
        ]
    )


def point_attention(layer, x, pos, batch):
    kept = geometry.farthest_points(pos, batch, lambda size: math.ceil(size / 4))
    tokens = edge_conv(layer.group, x, pos, batch, kept) + lin(layer.pos_lin, pos[kept])
    tokens = [token_attention(layer.attention, tokens[rows]) for rows in cloud_rows(batch[kept])]
    return geometry.interpolate(torch.cat(tokens), pos[kept], batch[kept], pos, batch, 2)


def co_attention(layer, h_local, h_global, pos, batch):
    def ask(module, x, other):
        return attention(lin(module.query, x), *lin(module.key_value, other).chunk(2, 1), heads=1)

    from_cells, from_points = [], []
    for rows in cloud_rows(batch):
        grid = geometry.voxelize(h_global[rows], pos[rows], layer.resolution)
        from_cells.append(ask(layer.points_ask, h_local[rows], grid.flatten(0, 2)))
        answers = ask(layer.cells_ask, grid.flatten(0, 2), h_local[rows]).view_as(grid)
        from_points.append(geometry.devoxelize(answers, pos[rows], pos[rows]))
    return h_local + torch.cat(from_cells), h_global + torch.cat(from_points)


BRANCHES = {
    "PAConv": lambda conv, x, pos, batch: paconv(conv, x, pos, geometry.graph(pos, batch, conv.k)),
    "LinearNormReLU": lambda layer, x, pos, batch: lbr(layer, x),
    "EdgeMLPConv": edge_conv,
    "KPConv": kpconv,
    "DensityConv": pointconv,
    "DynamicKernelConv": dynamic_kernel,
    "VoxelConv": voxel_conv,
    "VoxelAttention": voxel_attention,
    "PointAttention": point_attention,
}
