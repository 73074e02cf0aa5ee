"""How far points are from their neighbours."""

import numpy as np
import torch

from ..ops import knn

_QUERIES_AT_ONCE = 1 << 21


def nearest_rows(xyz: np.ndarray, query: np.ndarray, k: int) -> np.ndarray:
    """The (Q, k) rows of ``xyz`` that are nearest to each query; fewer if it has fewer."""
    points = torch.as_tensor(xyz, device="cpu")
    queries = points if query is xyz else torch.as_tensor(query, device="cpu")
    return knn(points, min(k, len(xyz)), query=queries).index.numpy()


def distance_to_neighbour(xyz: np.ndarray, rank: int) -> np.ndarray:
    """The distance from each point to its ``rank``-th nearest other point."""
    parts = (
        [xyz]
        if len(xyz) <= _QUERIES_AT_ONCE
        else np.array_split(xyz, len(xyz) // _QUERIES_AT_ONCE + 1)
    )
    return np.concatenate(
        [
            np.linalg.norm(xyz[nearest_rows(xyz, part, rank + 1)[:, -1]] - part, axis=1)
            for part in parts
        ]
    )


def nearest_kept_rows(xyz: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each point, its own place among the ``kept`` ones, or else that of the nearest."""
    places = np.cumsum(kept) - 1
    if not kept.all():
        places[~kept] = nearest_rows(xyz[kept], xyz[~kept], 1)[:, 0]
    return places
