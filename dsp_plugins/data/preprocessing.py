"""How a file's points become a network's input. A checkpoint carries this record."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ..errors import check_choice, check_positive

ROOM_XYZ = "room_xyz"  # The feature that is a point's offset in its scan, over the scan's extent.
_SETTINGS = ("features", "block_size", "z_origin", "categories")


@dataclass(frozen=True)
class Preprocessing:
    """The input that a network was trained on.

    Attributes:
        num_points: The most points in one input.
        features: The names of the channels after xyz, such as ``"color"`` or ``"normal"``.
        block_size: For scenes, the side of the upright block that makes one input; x and y are
            measured from its centre. ``None`` for shapes, which are scaled to the unit ball.
        z_origin: What a block's heights are measured from: the lowest point of the ``"scene"``,
            or the ``"block"``'s own ground, which also serves on slopes.
        categories: In part segmentation, each kind of shape and its number of parts.
        full_scales: Features and the value that stands for 1 in each. For others, colour and
            intensity are told from each file to be 0..1, 0..255 or 0..65535.
    """

    num_points: int
    features: tuple[str, ...] = ()
    block_size: float | None = None
    z_origin: str = "scene"
    categories: tuple[tuple[str, int], ...] = ()
    full_scales: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        check_positive(num_points=self.num_points)
        check_positive(block_size=1 if self.block_size is None else self.block_size)
        for name, scale in self.full_scales:
            check_choice("The field of a full scale", name, self.features)
            check_positive(full_scale=scale)
        check_choice("z_origin", self.z_origin, ("scene", "block"))

    @staticmethod
    def from_plain(fields: Mapping[str, Any]) -> "Preprocessing":
        tuples: dict[str, Any] = {
            "features": tuple(fields["features"]),
            "categories": tuple(map(tuple, fields["categories"])),
            "full_scales": tuple(map(tuple, fields["full_scales"])),
        }
        return Preprocessing(**{**fields, **tuples})

    def differences(self, other: "Preprocessing") -> dict[str, tuple[Any, Any]]:
        """The settings that would give a network other inputs, with the value of each side."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in _SETTINGS}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def in_channels(self) -> int:
        return 3 + sum(map(feature_width, self.features))

    def parts(self, category: int) -> slice:
        """The classes that are parts of a category."""
        bounds = [0, *accumulate(count for _, count in self.categories)]
        return slice(bounds[category], bounds[category + 1])


def feature_width(feature: str) -> int:
    return 3 if feature in ("normal", "color", ROOM_XYZ) else 1


def to_unit_ball(xyz: np.ndarray) -> np.ndarray:
    """Centres (..., N, 3) points on their mean, and scales the farthest to distance 1."""
    centred = xyz - xyz.mean(-2, keepdims=True, dtype=np.float64)
    radius = np.linalg.norm(centred, axis=-1, keepdims=True).max(-2, keepdims=True)
    return (centred / np.where(radius > 0, radius, 1)).astype(np.float32)
