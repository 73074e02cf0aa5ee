"""A scan that is too large for one input, and the blocks that are cut from it."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch

from ...errors import InputError
from ..features import Feature, select_features
from ..preprocessing import ROOM_XYZ, Preprocessing
from ..sample import IGNORED, Sample
from .ground_index import GroundIndex
from .strays import find_strays
from .terrain import height_of_roofs

_GROUND_QUANTILE = 0.01  # Not the lowest point, since a floor is rough.
_HEADROOM = 1.5  # Times the tallest training scan. Isolated points above that are strays.


class Scene:
    """The finite points of a scan, measured from their own lowest corner.

    Stray points keep their rows, but enter no block and decide no origin.

    Args:
        xyz: (N, 3) positions in metres, with z up.
        features: The scan's features by name. :meth:`of` makes them from a file's fields.
        preprocessing: How the network's inputs are made.
        label: (N,) classes. By default all points are unlabelled, which is −1.
        name: What pictures and tables call the scan (default: "").

    Attributes:
        origin: The (3,) position that was subtracted from ``xyz``.
        is_stray: (N,) marks of the noise below the ground, or far above the scene.

    Example:
        >>> xyz = np.random.default_rng(0).random((500, 3))
        >>> scene = Scene(xyz, {}, Preprocessing(128, block_size=0.5))
        >>> centre = scene.xyz[0, :2]
        >>> bool(scene.block(scene.rows_around(centre), centre).pos[:, :2].abs().max() <= 0.25)
        True
    """

    def __init__(
        self,
        xyz: np.ndarray,
        features: Mapping[str, Feature],
        preprocessing: Preprocessing,
        label: np.ndarray | None = None,
        name: str = "",
    ) -> None:
        if not len(xyz) or not np.isfinite(xyz).all():
            raise InputError("A scene needs at least one point, and no NaN or infinite position.")
        self.features = features
        self.preprocessing = preprocessing
        self.block_size = preprocessing.scene_scale
        self.name = name
        label = np.full(len(xyz), IGNORED, np.int16) if label is None else label.astype(np.int16)
        self.label = torch.from_numpy(label)

        self.is_stray = np.zeros(len(xyz), bool)
        self._measure_from_corner(xyz)
        if preprocessing.block_size is not None:  # A whole-scene network copes with strays.
            trained = preprocessing.scan_range
            headroom = _HEADROOM * trained.greatest.height if trained else np.inf
            self.is_stray = find_strays(self.xyz, self.block_size, headroom)
            if self.is_stray.any():
                self._measure_from_corner(xyz)

    @staticmethod
    def of(
        xyz: np.ndarray,
        fields: Mapping[str, np.ndarray],
        preprocessing: Preprocessing,
        label: np.ndarray | None = None,
        name: str = "",
    ) -> "Scene":
        """The usable points of a file. ``label`` has an entry for each of those."""
        features = select_features(fields, preprocessing, len(xyz))
        if not (usable := usable_rows(xyz, fields)).all():
            xyz = xyz[usable]
            features = {
                key: old._replace(values=old.values[usable]) for key, old in features.items()
            }
        return Scene(xyz, features, preprocessing, label, name)

    def __len__(self) -> int:
        return len(self.xyz)

    def prepare_as(self, trained: Preprocessing) -> None:
        """Gives the features the scales that a data set or a checkpoint has settled."""
        scales = dict(trained.full_scales)
        self.features = {
            name: feature._replace(
                full_scale=scales.get(name, feature.full_scale),
                is_missing=feature.is_missing or name in trained.unseen_features,
            )
            for name, feature in self.features.items()
        }

    @cached_property
    def ground_index(self) -> GroundIndex:
        """The points that are not strays, in cells of half a block."""
        return GroundIndex(self.xyz, self.block_size / 2, self._surface_rows)

    def rows_around(self, centre: np.ndarray) -> np.ndarray:
        """The points of the block whose centre is at this x and y."""
        corner = np.floor(2 * centre.astype(np.float64) / self.block_size).astype(np.int64) - 1
        rows = self.ground_index.rows(corner, 3)
        offset = np.abs(self.xyz.take(rows, 0)[:, :2] - centre)
        return rows[np.maximum(offset[:, 0], offset[:, 1]) <= self.block_size / 2]

    def block(self, rows: np.ndarray, centre: np.ndarray) -> Sample:
        """These points as a network's input."""
        xyz, ground = self.xyz.take(rows, 0), 0.0
        if self.preprocessing.z_origin == "block":
            rank = int(_GROUND_QUANTILE * len(rows))
            ground = np.partition(xyz[:, 2] - self._roof_heights[rows], rank)[rank]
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

    @property
    def _surface_rows(self) -> np.ndarray | None:
        return np.flatnonzero(~self.is_stray) if self.is_stray.any() else None

    @cached_property
    def _roof_heights(self) -> np.ndarray:
        heights = np.zeros(len(self), np.float32)
        heights[~self.is_stray] = height_of_roofs(self.xyz[~self.is_stray], self.block_size / 4)
        return heights

    def _measure_from_corner(self, xyz: np.ndarray) -> None:
        # Georeferenced coordinates need float64. Rounding the difference removes the noise of
        # the subtraction, so that an offset moves no point across a cell's border.
        surface = self._surface_rows if self.is_stray.any() else slice(None)
        self.origin = _per_axis(np.min, xyz[surface]).astype(np.float64)
        local = xyz.astype(np.float64)
        for column, corner in zip(local.T, self.origin, strict=True):  # Broadcasting is slower.
            column -= corner
        local.round(6 - int(np.floor(np.log10(self.block_size))), out=local)
        self.extent = _per_axis(np.max, local[surface])
        self.xyz = local.astype(np.float32) if self.extent.max() < 100 * self.block_size else local


def usable_rows(xyz: np.ndarray, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """Marks the points that have a finite position and that LAS does not flag as withheld."""
    usable = np.isfinite(xyz[:, 0] + xyz[:, 1] + xyz[:, 2])
    return usable & (np.ravel(fields["withheld"]) == 0) if "withheld" in fields else usable


def _per_axis(reduce: Callable, xyz: np.ndarray) -> np.ndarray:
    """Ten times as fast as ``reduce(xyz, axis=0)`` on three columns."""
    return np.array([reduce(column) for column in xyz.T])
