"""A scan that is too large for one input, and the blocks that are cut from it."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from ...errors import InputError
from ..features import Feature, select_features
from ..preprocessing import ROOM_XYZ, Preprocessing
from ..sample import Sample
from .ground_index import GroundIndex

IGNORED = -1  # The label of a point that counts in no loss and no score.
_GROUND_QUANTILE = 0.01  # Not the lowest point, which may be noise.


class Scene:
    """Finite points, measured from their own lowest corner, and indexed by half blocks.

    Attributes:
        xyz: (N, 3) positions.
        label: (N,) classes, or ``IGNORED``.
    """

    def __init__(
        self,
        xyz: np.ndarray,
        features: Mapping[str, Feature],
        preprocessing: Preprocessing,
        label: np.ndarray | None = None,
        name: str = "",
    ) -> None:
        assert preprocessing.block_size is not None
        if not len(xyz) or not np.isfinite(xyz).all():
            raise InputError("A scene needs at least one point, and no NaN or infinite position.")
        self.features = features
        self.preprocessing = preprocessing
        self.block_size = preprocessing.block_size
        self.name = name
        label = np.full(len(xyz), IGNORED, np.int16) if label is None else label.astype(np.int16)
        self.label = torch.from_numpy(label)

        # Georeferenced coordinates need float64. Rounding the difference removes the noise of
        # the subtraction, so that an offset moves no point across a cell's border.
        local = np.subtract(xyz, _per_axis(np.min, xyz), dtype=np.float64)
        local.round(6 - int(np.floor(np.log10(self.block_size))), out=local)
        self.extent = _per_axis(np.max, local)
        self.ground_index = GroundIndex(local, self.extent[:2], self.block_size / 2)
        self.xyz = local.astype(np.float32) if self.extent.max() < 100 * self.block_size else local

    @staticmethod
    def of(
        xyz: np.ndarray,
        fields: Mapping[str, np.ndarray],
        preprocessing: Preprocessing,
        label: np.ndarray | None = None,
        name: str = "",
    ) -> "Scene":
        """The finite points of a file. ``label`` has an entry for each of those."""
        features = select_features(fields, preprocessing, len(xyz))
        if not np.isfinite(xyz).all():
            finite = np.isfinite(xyz).all(1)
            xyz = xyz[finite]
            features = {
                key: Feature(values[finite], scale) for key, (values, scale) in features.items()
            }
        return Scene(xyz, features, preprocessing, label, name)

    def __len__(self) -> int:
        return len(self.xyz)

    def rows_around(self, centre: np.ndarray) -> np.ndarray:
        """The points of the block whose centre is at this x and y."""
        corner = np.floor(2 * centre / self.block_size).astype(np.int64) - 1
        rows = self.ground_index.rows(corner, 3)
        offset = np.abs(self.xyz.take(rows, 0)[:, :2] - centre)
        return rows[np.maximum(offset[:, 0], offset[:, 1]) <= self.block_size / 2]

    def block(self, rows: np.ndarray, centre: np.ndarray) -> Sample:
        """These points as a network's input."""
        xyz, ground = self.xyz.take(rows, 0), 0.0
        if self.preprocessing.z_origin == "block":
            rank = int(_GROUND_QUANTILE * len(rows))
            ground = np.partition(xyz[:, 2], rank)[rank]
        pos = (xyz - np.array([*centre, ground], xyz.dtype)).astype(np.float32, copy=False)
        columns = [
            np.divide(xyz, np.where(self.extent > 0, self.extent, 1), dtype=np.float32)
            if name == ROOM_XYZ
            else self.features[name].at(rows)
            for name in self.preprocessing.features
        ]
        return Sample(
            torch.from_numpy(pos),
            torch.from_numpy(np.concatenate([pos[:, :0], *columns], 1)),
            torch.from_numpy(self.label.numpy().take(rows).astype(np.int64)),
            self.preprocessing.features,
        )


def _per_axis(reduce: Callable, xyz: np.ndarray) -> np.ndarray:
    """Ten times as fast as ``reduce(xyz, axis=0)`` on three columns."""
    return np.array([reduce(column) for column in xyz.T])
