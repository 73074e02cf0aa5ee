"""An index of a scene's points by their place on the ground."""

import numpy as np

from ...errors import InputError

_MAX_CELLS = 1 << 31  # Along each axis, so that a cell's number fits in 64 bits.


class GroundIndex:
    """Points sorted into square cells. Only occupied cells cost anything, whatever the extent.

    Attributes:
        shape: Cells along x and y.
        occupied: (cells, 2) coordinates of those that hold a point.
    """

    def __init__(self, xy: np.ndarray, extent: np.ndarray, side: float) -> None:
        if (extent / side).max() >= _MAX_CELLS:
            raise InputError(
                f"The points span {extent.max():g}, too much for blocks of {2 * side:g}. "
                "Remove the strays, or check the units."
            )
        self.shape = np.maximum(np.ceil(extent / side), 1).astype(np.int64)
        x, y = (np.minimum((xy[:, a] / side).astype(np.int64), self.shape[a] - 1) for a in (0, 1))
        number = x * self.shape[1] + y
        # The narrowest type, as numpy then sorts small numbers in linear time.
        self._order = np.argsort(number.astype(np.min_scalar_type(number.max())), kind="stable")
        number = number[self._order]
        first = np.flatnonzero(np.diff(number, prepend=-1))
        self._numbers, self._bounds = number[first], np.append(first, len(number))
        self.occupied = np.stack(np.divmod(self._numbers, self.shape[1]), 1)

    def rows(self, corner: np.ndarray, cells: int) -> np.ndarray:
        """The points in the square of ``cells`` by ``cells`` that starts at ``corner``."""
        return np.concatenate([self._order[a:b] for a, b in self._spans(corner, cells)])

    def count(self, corners: np.ndarray, cells: int) -> np.ndarray:
        """The number of points in each of many such squares."""
        return np.diff(self._spans(corners, cells)).sum((-2, -1))

    def _spans(self, corner: np.ndarray, cells: int) -> np.ndarray:
        x = corner[..., 0, None] + np.arange(cells)
        y = np.minimum(np.maximum(corner[..., 1, None] + [0, cells], 0), self.shape[1])
        limits = x[..., None] * self.shape[1] + y[..., None, :]
        return self._bounds[np.searchsorted(self._numbers, limits)]
