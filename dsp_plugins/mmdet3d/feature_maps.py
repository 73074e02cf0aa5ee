"""Between our packed levels and the dictionaries of dense tensors that mmdet3d passes around."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..models import Level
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


def _dense(level: Level, rows: Tensor) -> Tensor:
    return rows.unflatten(0, (level.geometry.layout.num_clouds, -1))
