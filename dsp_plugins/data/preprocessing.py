"""How a file's points become a network's input. A checkpoint carries this record."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Preprocessing:
    """The input that a network was trained on. A shape is centred and scaled to the unit ball.

    Attributes:
        num_points: Points in one input.
        features: The names of the channels after xyz, such as ``"normal"``.
    """

    num_points: int
    features: tuple[str, ...] = ()

    @staticmethod
    def from_plain(fields: Mapping[str, Any]) -> "Preprocessing":
        return Preprocessing(**{**fields, "features": tuple(fields["features"])})


def feature_width(feature: str) -> int:
    return 3 if feature in ("normal", "color") else 1


def to_unit_ball(xyz: np.ndarray) -> np.ndarray:
    """Centres (..., N, 3) points on their mean, and scales the farthest to distance 1."""
    centred = xyz - xyz.mean(-2, keepdims=True, dtype=np.float64)
    radius = np.linalg.norm(centred, axis=-1, keepdims=True).max(-2, keepdims=True)
    return (centred / np.where(radius > 0, radius, 1)).astype(np.float32)
