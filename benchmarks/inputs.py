"""Clouds to time on: real ones from the folder that DSP_DATA names, and else generated ones."""

import os
from functools import cache
from pathlib import Path

import laspy
import numpy as np
import torch

from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli.config import load_config
from dsp_plugins.data import S3DIS, GeneratedRooms, GeneratedShapes, ModelNet, ShapeNetPart

ROOT = Path(os.environ["DSP_DATA"]) if os.environ.get("DSP_DATA") else None
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Other processors emulate it, which is many times slower than float32.
HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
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


def rooms(count: int) -> list[np.ndarray]:
    """(N, 3) points of whole rooms."""
    scenes = _rooms().scenes[:count] if ROOT is None else S3DIS(ROOT / "s3dis_area6", "test").scenes
    return [scene.xyz[:: 50 if TINY else 1] for scene in scenes[:count]]


@cache
def aerial_tile() -> laspy.LasData:
    """About 200 m square, at 14 points a square metre: a village, or else generated hills."""
    if ROOT is not None:
        return laspy.read(ROOT / "aerial/val/fr_0563_6449.laz")
    rng, tile = np.random.default_rng(0), laspy.create(point_format=6)
    x, y = rng.random((2, 560_000)) * 200
    is_tree = np.sin(x / 9) * np.sin(y / 7) > rng.uniform(0.3, 1, len(x))
    tile.x, tile.y, tile.z = x, y, 5 * np.sin(x / 40) + is_tree * rng.uniform(2, 15, len(x))
    tile.intensity, tile.classification = rng.integers(4000, size=len(x)), np.where(is_tree, 5, 2)
    tile.return_number = tile.number_of_returns = np.ones(len(x), np.uint8)
    return tile


def write_survey(folder: Path, points: int, files: int = 1, shuffled: bool = False) -> list[Path]:
    """Lays mirrored copies of one tile side by side, so that the ground stays continuous."""
    tile, points = aerial_tile(), 5000 if TINY else points
    stored = tile.points.array
    low, size = [stored[axis].min() for axis in "XY"], [np.ptp(stored[axis]) + 1 for axis in "XY"]
    copies = -(-points // len(stored))
    columns = int(np.ceil(np.sqrt(copies)))
    folder.mkdir()
    paths = [folder / f"{number}.laz" for number in range(files)]
    for number, path in enumerate(paths):
        corner = np.multiply(divmod(number, 2), [-(-copies // columns), columns])
        parts = []
        with laspy.open(path, "w", header=tile.header) as file:
            for copy in range(copies):
                part = stored[: points - copy * len(stored)].copy()
                for axis, place, start, side in zip(
                    "XY", corner + divmod(copy, columns), low, size, strict=True
                ):
                    offset = part[axis] - start
                    part[axis] = start + place * side + (side - 1 - offset if place % 2 else offset)
                parts.append(part)
                if not shuffled or copy == copies - 1:
                    array, parts = np.concatenate(parts), []
                    if shuffled:
                        array = array[np.random.default_rng(0).permutation(len(array))]
                    file.write_points(laspy.PackedPointRecord(array, tile.point_format))
    return paths


def untrained_template(name: str, folder: Path) -> Path:
    """Saves a template's network with the record that training on one scan would give it."""
    from mmengine.registry import DATASETS, MODELS

    (scans := folder / "scans/train").mkdir(parents=True)
    if name == "my-aerial":
        aerial_tile().write(scans / "scan.las")
    else:
        xyz = rooms(1)[0]
        color = np.random.default_rng(0).integers(256, size=xyz.shape, dtype="u1")
        np.savez(scans / "scan.npz", xyz=xyz, color=color, label=np.zeros(len(xyz), "u1"))
    config = load_config(name)
    dataset = DATASETS.build(config.train_dataloader.dataset | {"data_root": scans.parent})
    path = folder / "weights.safetensors"
    Checkpoint.of(MODELS.build(config.model), dataset.classes, dataset.preprocessing).save(path)
    return path


def _limited(count: int, points: int) -> tuple[int, int]:
    return (min(count, 2), min(points, 160)) if TINY else (count, points)


def ragged(dense: torch.Tensor) -> list[torch.Tensor]:
    """The same clouds, cut to between a quarter and all of their points."""
    shares = torch.linspace(0.25, 1, len(dense)).tolist()
    return [cloud[: int(share * len(cloud))] for cloud, share in zip(dense, shares, strict=True)]


def packed(clouds) -> tuple[torch.Tensor, torch.Tensor]:
    sizes = torch.tensor([len(cloud) for cloud in clouds], device=DEVICE)
    return torch.cat(list(clouds)), torch.repeat_interleave(sizes)
