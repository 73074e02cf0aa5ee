"""Clouds to time on: real ones from the folder that DSP_DATA names, and else generated ones."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import torch

from dsp_plugins.data import S3DIS, GeneratedRooms, GeneratedShapes, ModelNet, ShapeNetPart

ROOT = Path(os.environ["DSP_DATA"]) if os.environ.get("DSP_DATA") else None
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TINY = False  # Whether to give a few points, whatever is asked for, only to check the code.


def shapes(count: int, points: int) -> torch.Tensor:
    """(B, N, 3) objects in the unit ball."""
    count, points = _limited(count, points)
    if ROOT is None:
        dataset = GeneratedShapes(num_points=points)
    elif points <= 1024:
        dataset = ModelNet(ROOT / "modelnet40_hdf5", "test", num_points=points)
    else:
        dataset = ShapeNetPart(ROOT / "shapenet_part_cars_hdf5", num_points=points)
    picked = np.linspace(0, len(dataset) - 1, count).astype(int)
    return torch.stack([dataset[index].pos for index in picked]).to(DEVICE)


@cache
def _rooms():
    if ROOT is None:
        return GeneratedRooms(size=25, num_points=4096, block_size=1.0)
    return S3DIS(ROOT / "s3dis_area6")


def blocks(count: int, points: int = 4096) -> torch.Tensor:
    """(B, N, 9) blocks of rooms."""
    count, points = _limited(count, points)
    torch.manual_seed(0)
    full = []
    while len(full) < count:
        block = _rooms()[int(torch.randint(len(_rooms()), ()))]
        if len(block.pos) >= points:
            x = block.x if block.x.size(1) else block.pos.repeat(1, 2)
            full.append(torch.cat([block.pos, x], 1)[:points])
    return torch.stack(full).to(DEVICE)


def floor(points: int) -> np.ndarray:
    """(N, 3) points of rooms that are laid side by side, each in random order."""
    points = min(points, 5000) if TINY else points
    rng, scenes, parts = np.random.default_rng(0), _rooms().scenes, []
    side = int(np.ceil(np.sqrt(points / 40_000)))
    while sum(map(len, parts)) < points:
        xyz = rng.permutation(scenes[len(parts) % len(scenes)].xyz)
        parts.append(xyz + np.float32([*divmod(len(parts), side), 0]) * 7)
    return np.concatenate(parts)[:points]


def _limited(count: int, points: int) -> tuple[int, int]:
    return (min(count, 2), min(points, 160)) if TINY else (count, points)


def ragged(dense: torch.Tensor) -> list[torch.Tensor]:
    """The same clouds, cut to between a quarter and all of their points."""
    shares = torch.linspace(0.25, 1, len(dense)).tolist()
    return [cloud[: int(share * len(cloud))] for cloud, share in zip(dense, shares, strict=True)]


def packed(clouds) -> tuple[torch.Tensor, torch.Tensor]:
    sizes = torch.tensor([len(cloud) for cloud in clouds], device=DEVICE)
    return torch.cat(list(clouds)), torch.repeat_interleave(sizes)
