"""Scaling an object to the unit ball, and the stray points that must not decide that scale."""

import numpy as np

from ..spacing import distance_to_neighbour

_FEWEST_POINTS = 32
_BODY = 0.9  # The share of the points, nearest to the centre first, that are never strays.
_GAP = 1.3  # Points beyond an empty shell of this ratio are strays, even in a cluster.
_ISOLATED = 5  # Times the usual distance to the third neighbour.


def to_unit_ball(xyz: np.ndarray) -> np.ndarray:
    """Centres (..., N, 3) points on their mean, and scales the farthest to distance 1."""
    centred = xyz - xyz.mean(-2, keepdims=True, dtype=np.float64)
    radius = np.linalg.norm(centred, axis=-1, keepdims=True).max(-2, keepdims=True)
    return (centred / np.where(radius > 0, radius, 1)).astype(np.float32)


def belongs_to_object(xyz: np.ndarray) -> np.ndarray:
    """Marks those of (N, 3) finite points that are not strays around the object."""
    if len(xyz) < _FEWEST_POINTS:
        return np.ones(len(xyz), bool)
    centred = xyz - np.median(xyz, 0)
    radius = np.linalg.norm(centred, axis=1)
    body_radius = np.quantile(radius, _BODY)
    # The network searches in float32 too, so a first run need not compile a second search.
    scale = body_radius or 1
    reach = scale * distance_to_neighbour((centred / scale).clip(-1e9, 1e9).astype(np.float32), 3)
    usual = max(np.median(reach), body_radius / 30)  # Dense scans have sparse parts that are real.
    kept = (radius <= body_radius) | (reach <= _ISOLATED * usual)
    outer = np.sort(np.append(radius[kept & (radius > body_radius)], body_radius))
    gaps = np.flatnonzero(outer[1:] > _GAP * outer[:-1])
    return kept & (radius <= outer[gaps[0] if len(gaps) else -1])
