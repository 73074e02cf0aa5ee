"""The faces of a mesh, which PLY, OBJ and OFF all store as polygons."""

from collections.abc import Sequence

import numpy as np


def triangulate(polygons: np.ndarray | Sequence[Sequence[int]]) -> np.ndarray:
    """Splits each polygon into a fan of triangles, and returns their (F, 3) vertex indices.

    Example:
        >>> triangulate([[0, 1, 2, 3], [4, 5, 6]]).tolist()
        [[0, 1, 2], [0, 2, 3], [4, 5, 6]]
    """
    if isinstance(polygons, np.ndarray):  # All have the same number of corners.
        fan = np.array([(0, n, n + 1) for n in range(1, polygons.shape[1] - 1)], np.int64)
        return polygons[:, fan].reshape(-1, 3).astype(np.int64)
    triangles = [
        (corners[0], corners[n], corners[n + 1])
        for corners in polygons
        for n in range(1, len(corners) - 1)
    ]
    return np.array(triangles, np.int64).reshape(-1, 3)
