"""An index of a scene's points by their x and y."""

import numpy as np

from ...errors import InputError

_MAX_CELLS = 1 << 31  # Along each axis, so that a cell's number fits in 64 bits.


class GroundIndex:
    """Points sorted into square cells. Only occupied cells cost anything, whatever the extent.

    Args:
        xy: (N, 2 or more) positions that are not negative.
        side: The side of a cell.
        rows: The points to index. By default, all of them.

    Attributes:
        shape: The number of cells along x and y.
        order: The rows of the points, cell after cell, and within a cell in their own order.
        occupied: The (cells, 2) coordinates of the cells that hold a point.
    """

    def __init__(self, xy: np.ndarray, side: float, rows: np.ndarray | None = None) -> None:
        xy = xy if rows is None else xy[rows]
        extent = np.array([xy[:, 0].max(), xy[:, 1].max()], np.float64)
        if (extent / side).max() >= _MAX_CELLS:
            raise InputError(
                f"The points span {extent.max():g}, which is too much for cells of {side:g}. "
                "Remove the stray points, or check the unit."
            )
        self.shape = np.maximum(np.ceil(extent / side), 1).astype(np.int64)
        x, y = (
            np.minimum(
                np.divide(xy[:, a], side, dtype=np.float64).astype(np.int64), self.shape[a] - 1
            )
            for a in (0, 1)
        )
        number = x * self.shape[1] + y
        # NumPy sorts 8-bit and 16-bit numbers in linear time, so the narrowest type is used.
        self.order = np.argsort(number.astype(np.min_scalar_type(number.max())), kind="stable")
        number = number[self.order]
        self.order = self.order if rows is None else rows[self.order]
        first = np.flatnonzero(np.diff(number, prepend=-1))
        self._numbers, self._bounds = number[first], np.append(first, len(number))
        self.occupied = np.stack(np.divmod(self._numbers, self.shape[1]), 1)

    def rows(self, corner: np.ndarray, cells: int) -> np.ndarray:
        """The points in the square of ``cells`` by ``cells`` that starts at ``corner``."""
        return np.concatenate([self.order[a:b] for a, b in self._spans(corner, cells)])

    def row(self, share: float) -> int:
        """The indexed point that lies this share of the way through all of them."""
        return int(self.order[int(share * len(self.order))])

    def row_in_each_cell(self, share: float) -> np.ndarray:
        """The point that lies this share of the way through each occupied cell."""
        return self.order[self._bounds[:-1] + (share * np.diff(self._bounds)).astype(np.int64)]

    def count(self, corners: np.ndarray, cells: int) -> np.ndarray:
        """The number of points in each of many such squares."""
        return np.diff(self._spans(corners, cells)).sum((-2, -1))

    def cell_of_each_point(self) -> np.ndarray:
        """The row of ``occupied`` that each point lies in, if all points are indexed."""
        cells = np.empty_like(self.order)
        cells[self.order] = np.repeat(np.arange(len(self._numbers)), np.diff(self._bounds))
        return cells

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduces the points' values in each occupied cell, with ``np.minimum`` for instance."""
        return operation.reduceat(values[self.order], self._bounds[:-1])

    def adjacent(self, step_x: int, step_y: int) -> np.ndarray:
        """The row of ``occupied`` that lies this step from each one, or −1 for an empty cell."""
        x, y = self.occupied[:, 0] + step_x, self.occupied[:, 1] + step_y
        numbers = x * self.shape[1] + y
        rows = np.searchsorted(self._numbers, numbers).clip(max=len(numbers) - 1)
        return np.where((self._numbers[rows] == numbers) & (y >= 0) & (y < self.shape[1]), rows, -1)

    def least_nearby(self, values: np.ndarray) -> np.ndarray:
        """The least of the cells' ``values`` among each cell and the eight around it."""
        padded = np.append(values, np.inf)
        return np.min([padded[self.adjacent(x, y)] for x in (-1, 0, 1) for y in (-1, 0, 1)], 0)

    def _spans(self, corner: np.ndarray, cells: int) -> np.ndarray:
        x = corner[..., 0, None] + np.arange(cells)
        y = np.minimum(np.maximum(corner[..., 1, None] + [0, cells], 0), self.shape[1])
        limits = x[..., None] * self.shape[1] + y[..., None, :]
        return self._bounds[np.searchsorted(self._numbers, limits)]
