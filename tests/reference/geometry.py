"""The geometry contract by brute force."""

import math

import torch


def cloud_rows(batch, num_clouds=None):
    num_clouds = int(batch.max()) + 1 if num_clouds is None else num_clouds
    return [(batch == cloud).nonzero().flatten() for cloud in range(num_clouds)]


def squared_distances(query, pos):
    return sum((query[:, None, axis] - pos[None, :, axis]) ** 2 for axis in range(pos.size(1)))


def neighbour_lists(pos, batch, query, query_batch, k, radius=math.inf):
    """For each query, the rows of its neighbours: by distance, then by index."""
    distances = squared_distances(query.detach(), pos.detach()).tolist()
    limit = float(torch.tensor(radius, dtype=pos.dtype) ** 2)
    clouds = batch.tolist()
    lists = []
    for row, cloud in zip(distances, query_batch.tolist(), strict=True):
        inside = [(d, j) for j, d in enumerate(row) if clouds[j] == cloud and d <= limit]
        lists.append([j for _, j in sorted(inside)[:k]])
    return lists


def graph(pos, batch, k, radius=math.inf, query=None, query_batch=None):
    """The neighbour j and the centre i of each edge."""
    if query is None:
        query, query_batch = pos, batch
    lists = neighbour_lists(pos, batch, query, query_batch, k, radius)
    return torch.tensor([(j, i) for i, row in enumerate(lists) for j in row]).view(-1, 2).T


def farthest_points(pos, batch, num_samples):
    picked = []
    for rows in cloud_rows(batch):
        if not len(rows):
            continue
        points = pos[rows].detach()
        wide = points.double()
        chosen = [int(squared_distances(wide.mean(0)[None], wide).argmax())]
        wanted = num_samples(len(rows)) if callable(num_samples) else num_samples
        while len(chosen) < min(wanted, len(rows)):
            gap = squared_distances(points, points[chosen]).min(1).values
            gap[chosen] = -1
            chosen.append(int(gap.argmax()))
        picked += rows[chosen].tolist()
    return torch.tensor(picked, dtype=torch.long)


def interpolate(x, pos, batch, query, query_batch, power):
    rows = []
    for point, near in zip(query, neighbour_lists(pos, batch, query, query_batch, 3), strict=True):
        weight = 1 / (pos[near] - point).norm(dim=1).clamp(min=1e-8) ** power
        rows.append(weight @ x[near] / weight.sum())
    return torch.stack(rows)


def gamma(c, frequencies=10):
    parts = [c]
    for level in range(frequencies):
        parts += [torch.sin(2**level * math.pi * c), torch.cos(2**level * math.pi * c)]
    return torch.cat(parts, -1)


def grid_coordinates(points, cloud, r):
    """Where ``points`` are, in cells, in the grid around ``cloud``."""
    points, cloud = points.detach(), cloud.detach()
    centre = cloud.mean(0)
    radius = (cloud - centre).norm(dim=1).max()
    return (r * ((points - centre) / (2 * (radius or 1)) + 0.5)).clamp(0, r - 1)


def voxelize(x, cloud, r):
    """The (r, r, r, C) means of one cloud's features."""
    cell = grid_coordinates(cloud, cloud, r).round().long()
    grid = x.new_zeros(r, r, r, x.size(1))
    for place in cell.unique(dim=0):
        grid[tuple(place)] = x[(cell == place).all(1)].mean(0)
    return grid


def devoxelize(grid, points, cloud, trilinear=False):
    r = len(grid)
    coordinates = grid_coordinates(points, cloud, r)
    if not trilinear:
        return grid[tuple(coordinates.round().long().T)]
    tent = (1 - (coordinates[:, :, None] - torch.arange(r)).abs()).clamp(min=0)
    return torch.einsum("px,py,pz,xyzc->pc", *tent.unbind(1), grid)
