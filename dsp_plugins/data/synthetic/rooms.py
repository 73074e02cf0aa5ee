"""Furnished rooms, generated at random."""

import numpy as np

from ..shapes.surface import sample_surface
from .furniture import FURNITURE, prism, turned

ROOM_CLASSES = ("floor", "wall", "table", "chair", "sofa", "bookcase", "lamp")
_PLOT = 2.0  # The side of the square of floor that one piece stands on, in metres.


def generate_room(rng: np.random.Generator, density: float) -> tuple[np.ndarray, np.ndarray]:
    """The xyz and class of points on a room's surfaces, ``density`` to a square metre of floor."""
    plots = np.array([3, rng.integers(2, 4)])
    width, depth = plots * _PLOT + rng.uniform(0.2, 0.8, 2)
    height = rng.uniform(2.2, 2.8)
    sides, lid = np.split(prism(width, depth, 0, height), [8])
    surfaces = [("floor", lid - [0, 0, height]), ("wall", sides)]

    kinds = np.resize(rng.permutation(ROOM_CLASSES[2:]), plots.prod())
    for kind, plot in zip(kinds, np.ndindex(*plots), strict=True):
        centre = (np.array(plot) - (plots - 1) / 2) * _PLOT + rng.uniform(-0.15, 0.15, 2)
        piece = np.concatenate(list(FURNITURE[kind](rng).values()))
        surfaces.append((kind, turned(piece, rng.uniform(0, 2 * np.pi)) + np.append(centre, 0)))

    triangles = np.concatenate([faces for _, faces in surfaces])
    label = np.concatenate([np.full(len(f), ROOM_CLASSES.index(kind)) for kind, f in surfaces])
    xyz, _, face = sample_surface(triangles, int(density * width * depth), rng)
    return xyz + rng.normal(0, 0.003, xyz.shape), label[face]
