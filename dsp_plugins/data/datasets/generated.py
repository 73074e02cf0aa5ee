"""Data sets that are generated on the spot, for demonstrations and tests."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from ..furniture import FURNITURE, turned
from ..io.mesh import sample_surface
from ..preprocessing import Preprocessing, to_unit_ball
from ..sample import Sample
from ..transforms import Transform
from .base import PointDataset


class GeneratedShapes(PointDataset):
    """Six kinds of furniture to classify, each of random proportions and facing any way.

    Args:
        split: Any name. A name always gives the same shapes, and two names share none.
        size: The number of shapes.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        size: int = 600,
        num_points: int = 1024,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        super().__init__(list(FURNITURE), Preprocessing(num_points), pipeline)
        self.split = split
        self.size = size

    def __len__(self) -> int:
        return self.size

    def load(self, index: int) -> Sample:
        index = range(self.size)[index]
        rng, label = _generator(self.split, index), index % len(FURNITURE)
        parts = FURNITURE[self.classes[label]](rng)
        triangles = turned(np.concatenate(list(parts.values())), rng.uniform(0, 2 * np.pi))
        xyz, _, _ = sample_surface(triangles, self.preprocessing.num_points, rng)
        pos = torch.from_numpy(to_unit_ball(xyz))
        return Sample(pos, pos[:, :0], torch.tensor(label))


def _generator(split: str, index: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(split.encode()), index])
