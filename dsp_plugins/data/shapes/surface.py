"""Points sampled from a mesh."""

import numpy as np

from ...errors import InputError


def sample_surface(
    triangles: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Uniform points on (F, 3, 3) triangles: their positions, unit normals and triangles."""
    corner, sides = triangles[:, 0], triangles[:, 1:] - triangles[:, :1]
    normal = np.cross(sides[:, 0], sides[:, 1])
    area = np.linalg.norm(normal, axis=1)
    if not 0 < area.sum() < np.inf:
        raise InputError("the mesh has no surface to sample: its faces have no finite area.")
    face = rng.choice(len(area), count, p=area / area.sum())
    steps = rng.random((count, 2, 1))
    steps = np.where(steps.sum(1, keepdims=True) > 1, 1 - steps, steps)
    return corner[face] + (steps * sides[face]).sum(1), normal[face] / area[face, None], face
