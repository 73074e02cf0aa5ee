"""Converts between our packed levels and mmdet3d's dictionaries of dense tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..models import Level
from ..models.necks import with_decoded
from ..ops import Geometry

FeatureMaps = dict[str, Any]


def pack_points(points: Tensor) -> tuple[Tensor, Geometry]:
    """The features and geometry of (B, N, 3 + C) points."""
    if points.dim() != 3 or points.size(2) < 3:
        raise InputError(f"points must have shape (B, N, 3 + C), not {tuple(points.shape)}.")
    rows = points.flatten(0, 1)
    sizes = (points.size(1),) * len(points)
    return rows[:, 3:], Geometry.of(rows[:, :3].contiguous(), sizes=sizes)


def pointnet2_maps(levels: Sequence[Level], points: Level, prefix: str = "sa") -> FeatureMaps:
    """PointNet++'s lists of xyz (B, N, 3), features (B, C, N) and indices into ``points``."""
    first_row = points.geometry.layout.ptr[:-1, None]
    return {
        f"{prefix}_xyz": [_dense(level, level.geometry.pos) for level in levels],
        # Contiguous, as mmcv's operators demand.
        f"{prefix}_features": [
            _dense(level, level.x).transpose(1, 2).contiguous() if level.x.size(1) else None
            for level in levels
        ],
        f"{prefix}_indices": [_dense(level, level.index) - first_row for level in levels],
    }


def dgcnn_maps(levels: Sequence[Level]) -> FeatureMaps:
    """DGCNN's (B, N, C) input and layers, and those layers joined after any pooled level."""
    points = levels[0]
    layers = [_dense(level, level.x) for level in levels[1:] if level.geometry is points.geometry]
    pooled = [
        _dense(level, level.x).expand(-1, layers[0].size(1), -1)
        for level in levels[1 + len(layers) :]
    ]
    return {
        "gf_points": [_dense(points, points.with_xyz()), *layers],
        "fa_points": torch.cat([*pooled, *layers], 2),
    }


def read_levels(maps: FeatureMaps) -> list[Level]:
    """The levels in a backbone's output. A decoder's output replaces those that it up-sampled."""
    if "gf_points" in maps:
        return _read_dgcnn(maps)
    if "sa_xyz" not in maps:
        raise InputError(
            "Expected the output of a PointNet++ or DGCNN backbone, with sa_xyz or gf_points, "
            f"but got {', '.join(maps)}."
        )
    levels = _read_pointnet2(maps, "sa")
    if len(maps.get("fp_xyz", ())) > 1:
        return with_decoded(levels, _read_pointnet2(maps, "fp"))
    return levels


def with_levels(maps: FeatureMaps, levels: Sequence[Level]) -> FeatureMaps:
    """``maps`` with new features for the levels that :func:`read_levels` found in it."""
    maps = dict(maps)
    if "gf_points" in maps:
        maps |= dgcnn_maps(levels)
    if "sa_xyz" in maps:
        features = pointnet2_maps(levels, levels[0])["sa_features"]
        decoded = maps.get("fp_features", [])
        encoded = features[:-1] if len(decoded) > 1 else features
        maps["sa_features"] = [*encoded, *maps["sa_features"][len(encoded) :]]
        if decoded:
            maps["fp_features"] = [*decoded[:-1], features[-1]]
    return maps


def _read_pointnet2(maps: FeatureMaps, prefix: str) -> list[Level]:
    num_clouds, num_points, _ = maps["sa_xyz"][0].shape
    first_row = num_points * torch.arange(num_clouds, device=maps["sa_xyz"][0].device)[:, None]
    levels = []
    lists = (maps[f"{prefix}_{name}"] for name in ("xyz", "features", "indices"))
    for xyz, features, index in zip(*lists, strict=True):
        x, geometry = pack_points(xyz)
        x = x if features is None else features.transpose(1, 2).flatten(0, 1)
        levels.append(Level(geometry, x, (index + first_row).flatten()))
    return levels


def _read_dgcnn(maps: FeatureMaps) -> list[Level]:
    x, geometry = pack_points(maps["gf_points"][0])
    points = Level(geometry, x, torch.arange(len(x), device=x.device))
    layers = [points.with_features(layer.flatten(0, 1)) for layer in maps["gf_points"][1:]]
    pooled_width = maps["fa_points"].size(2) - sum(layer.x.size(1) for layer in layers)
    pooled = [points.pooled(maps["fa_points"][:, 0, :pooled_width])] if pooled_width else []
    return [points, *layers, *pooled]


def _dense(level: Level, rows: Tensor) -> Tensor:
    return rows.unflatten(0, (level.geometry.layout.num_clouds, -1))
