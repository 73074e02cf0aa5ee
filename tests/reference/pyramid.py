"""The pyramid and its layers for a single cloud, with loops, dictionaries and eigenvalues."""

import math
from collections import defaultdict

import torch

from .layers import bn, lbr, lin


def cells(pos, size):
    """The rows in each occupied cell, in order of x, then y, then z."""
    rows = defaultdict(list)
    for row, point in enumerate(pos.tolist()):
        key = tuple(math.floor(value / edge) for value, edge in zip(point, size, strict=True))
        rows[key].append(row)
    return [rows[key] for key in sorted(rows)]


def means(x, groups):
    return torch.stack([x[rows].mean(0) for rows in groups])


def owners(groups):
    owner = {row: cell for cell, rows in enumerate(groups) for row in rows}
    return [owner[row] for row in range(len(owner))]


def nearest(pos, k, radius):
    distance, order = (pos[:, None] - pos).norm(dim=2).sort(stable=True)
    return [rows[near <= radius][:k] for near, rows in zip(distance, order, strict=True)]


def light_edge_conv(conv, x, pos):
    y, size = lin(conv.lin, x), pos.new_tensor(conv.cell_size)
    rows = [
        (y[j] - y[i] + lin(conv.pos_lin, (pos[j] - pos[i]) / size)).amax(0)
        for i, j in enumerate(nearest(pos, conv.k, conv.radius))
    ]
    return bn(conv.norm, torch.stack(rows))


def metric_attention(layer, x, pos):
    groups, unit = cells(pos, layer.cell_size), layer.cell_size[0]
    centroids = means(pos.detach(), groups)
    q, k, v = lin(layer.qkv_lin, bn(layer.token_norm, means(x, groups))).chunk(3, 1)
    out = [None] * len(x)
    for t, u in enumerate(nearest(centroids, layer.num_tokens, layer.reach)):
        gap = ((centroids[u] - centroids[t]) / unit).square()
        values, places = [], []
        for head, (alpha, beta) in enumerate(layer.log_decay.exp()):
            own = slice(16 * head, 16 * head + 16)
            logits = k[u, own] @ q[t, own] / 4 - alpha * gap[:, :2].sum(1) - beta * gap[:, 2]
            values.append(logits.softmax(0) @ v[u, own])
            places.append(logits.softmax(0) @ centroids[u])
        for i in groups[t]:
            d = (pos[i] - torch.stack(places)) / unit
            place = torch.cat([d[:, 2], (d[:, :2].square().sum(1) + 0.01).sqrt()])
            out[i] = lin(layer.value_lin, torch.cat(values)) + lin(layer.place_lin, place)
    return bn(layer.norm, torch.stack(out))


def shape_measures(pos, k, radius, unit):
    rows = []
    for i, j in enumerate(nearest(pos, k, radius)):
        offsets = (pos[j] - pos[i]) / unit
        covariance = offsets.T.cov(correction=0)
        covariance = covariance + (1e-3 * covariance.trace() + 1e-4) * torch.eye(3).to(pos)
        centroid = offsets.mean(0) / covariance.trace().sqrt()
        covariance = covariance / covariance.trace()
        values, vectors = torch.linalg.eigh(covariance)
        padded = torch.cat([offsets, pos.new_tensor([0, 0, radius / unit]).expand(k - len(j), 3)])
        measures = [
            covariance[2, 2],
            2 * covariance[2, :2].norm(),
            3 * (values.prod() / values).sum(),
            (vectors[2].square() / values).sum() / (1 / values).sum(),
            3 * (1 / values).sum().rsqrt(),
            centroid[2],
            centroid[:2].norm(),
            padded[:, 2].norm() / (padded.square().sum() + 1e-4).sqrt(),
            padded.square().sum(1).mean() ** 0.25,
        ]
        rows.append(torch.stack(measures))
    return torch.stack(rows)


def heights(pos, shapes, plan_sizes, unit):
    z, spacing = pos[:, 2], shapes[:, 8].square()
    trusted = shapes[:, 7] <= 0.25
    for rows in cells(pos, (max(plan_sizes), max(plan_sizes), math.inf)):
        trusted[rows] |= spacing[rows] <= 1.5 * sorted(spacing[rows])[len(rows) // 4]
    out = pos.new_zeros(len(pos), len(plan_sizes))
    for column, size in enumerate(plan_sizes):
        for rows in cells(pos, (size, size, math.inf)):
            if candidates := sorted(z[rows][trusted[rows]]):
                out[rows, column] = ((z[rows] - candidates[len(candidates) // 32]) / unit).asinh()
    return out / 2


def pyramid(backbone, x, pos):
    skips, parents = [], []
    levels = zip(backbone.stages, backbone.cells, backbone.neighbourhoods, strict=True)
    for stage, size, (k, radius) in levels:
        groups = cells(pos, size)
        x, pos = means(x, groups), means(pos.detach(), groups)
        inputs = [x, shape_measures(pos, k, radius, size[0])]
        if backbone.plan_sizes and not skips:
            inputs.append(heights(pos, inputs[1], backbone.plan_sizes, size[2]))
        x = lbr(stage.embed, torch.cat(inputs, 1))
        for block in stage.blocks:
            if hasattr(block.conv, "attention"):
                update = light_edge_conv(block.conv.conv, x, pos)
                x = x + update + metric_attention(block.conv.attention, x, pos)
            else:
                x = x + light_edge_conv(block.conv, x, pos)
            x = x + lin(block.narrow, lbr(block.widen, x))
        skips.append(x)
        parents.append(owners(groups))
    for step, skip, parent in reversed(
        list(zip(backbone.decoder, skips, parents[1:], strict=False))
    ):
        x = bn(step.norm, skip + lin(step.lin, x[parent])).relu()
    return x[parents[0]]
