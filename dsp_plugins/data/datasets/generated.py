"""Data sets that are generated on the spot, for demonstrations and tests."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch

from ..preprocessing import Preprocessing
from ..sample import Sample
from ..scenes.scene import Scene
from ..shapes.surface import sample_surface
from ..shapes.unit_ball import to_unit_ball
from ..synthetic.furniture import FURNITURE, turned
from ..synthetic.rooms import ROOM_CLASSES, generate_room
from ..transforms import Transform
from .base import PointDataset
from .random_blocks import SceneDataset


class GeneratedShapes(PointDataset):
    """Six kinds of furniture, each of random proportions and facing any way.

    Args:
        split: Any name. One name always gives the same data, and two names share none
            (default: "train").
        size: The number of shapes (default: 600).
        num_points: The points of each shape (default: 1024).
        parts: Whether each point is labelled with its part, one of 15, and not the shape with
            its kind (default: False).
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> GeneratedShapes(parts=True)[0].label.shape
        torch.Size([1024])
    """

    def __init__(
        self,
        split: str = "train",
        *,
        size: int = 600,
        num_points: int = 1024,
        parts: bool = False,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        classes, categories = list(FURNITURE), {}
        if parts:
            categories = {kind: list(build(_generator("", 0))) for kind, build in FURNITURE.items()}
            classes = [f"{kind}_{part}" for kind, names in categories.items() for part in names]
        counts = tuple((kind, len(names)) for kind, names in categories.items())
        super().__init__(classes, Preprocessing(num_points, categories=counts), pipeline)
        self.split = split
        self.size = size

    def __len__(self) -> int:
        return self.size

    def load(self, index: int) -> Sample:
        index = range(self.size)[index]
        rng, kind = _generator(self.split, index), index % len(FURNITURE)
        parts = list(list(FURNITURE.values())[kind](rng).values())
        triangles = turned(np.concatenate(parts), rng.uniform(0, 2 * np.pi))
        xyz, _, face = sample_surface(triangles, self.preprocessing.num_points, rng)
        pos = torch.from_numpy(to_unit_ball(xyz))
        if not self.preprocessing.categories:
            return Sample(pos, pos[:, :0], torch.tensor(kind))
        part = np.repeat(np.arange(len(parts)), [len(faces) for faces in parts])[face]
        label = torch.from_numpy(part + self.preprocessing.parts(kind).start)
        return Sample(pos, pos[:, :0], label, category=kind)


class GeneratedRooms(SceneDataset):
    """Furnished rooms of bare xyz: random blocks for ``"train"``, and otherwise whole rooms.

    Args:
        split: Any name. One name always gives the same data, and two names share none
            (default: "train").
        size: The number of rooms (default: 16).
        num_points: The most points in a block (default: 2048).
        block_size: The side of a block in metres (default: 2).
        blocks_per_epoch: By default, as many blocks as would cover the points once.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> GeneratedRooms(size=1, num_points=256)[0].pos.shape
        torch.Size([256, 3])
    """

    def __init__(
        self,
        split: str = "train",
        *,
        size: int = 16,
        num_points: int = 2048,
        block_size: float = 2.0,
        blocks_per_epoch: int | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        preprocessing = Preprocessing(num_points, block_size=block_size)
        density = 4 * num_points / block_size**2  # Enough to fill any block, and for a picture.
        rooms = (generate_room(_generator(split, number), density) for number in range(size))
        scenes = [
            Scene(xyz, {}, preprocessing, label, f"room_{number}")
            for number, (xyz, label) in enumerate(rooms)
        ]
        super().__init__(scenes, ROOM_CLASSES, split != "train", blocks_per_epoch, pipeline)


def _generator(split: str, index: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(split.encode()), index])
