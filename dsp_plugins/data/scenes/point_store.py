"""Points on disk, sorted into square tiles, so that any part of a huge scan is quick to read."""

from collections.abc import Iterator
from typing import IO

import numpy as np

Box = np.ndarray  # (2, 2): the least x and y, then the greatest.
_TILE_BITS = 31  # A tile's key has this many bits for each of its two coordinates.


class PointStore:
    """Records that have a field ``xyz``. They arrive in chunks, and are read by their place.

    A record's row is its place in the order of storage. Only the index is held in memory.

    Args:
        file: An open temporary file, to which the records are appended. Stores may share one.
        tile_size: The side of a tile. Reading a box reads every tile that it touches.
    """

    def __init__(self, file: IO[bytes], tile_size: float) -> None:
        self.file = file
        self.tile_size = tile_size
        self.count = 0
        # For each chunk: its first row and byte, its tiles, and where in it each tile starts.
        self._chunks: list[tuple[int, int, np.ndarray, np.ndarray]] = []

    def add(self, **fields: np.ndarray) -> np.ndarray:
        """Stores one record for each row of these arrays, and returns the row that each got."""
        self.dtype = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in fields.items()])
        keys = _key(self._tile_of(fields["xyz"][:, :2]))
        order = np.argsort(keys, kind="stable")
        records = np.empty(len(order), self.dtype)
        for name, values in fields.items():
            records[name] = values.take(order, 0)
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        first_byte = self.file.seek(0, 2)
        self._chunks.append((self.count, first_byte, keys[starts], np.append(starts, len(keys))))
        self.file.write(records.data)
        self.file.flush()
        rows = np.empty(len(order), np.uint32)
        rows[order] = np.arange(self.count, self.count + len(order))
        self.count += len(order)
        return rows

    def tiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The (T, 2) centres of the tiles that hold records, and the number in each."""
        keys, place = np.unique(
            np.concatenate([chunk[2] for chunk in self._chunks]), return_inverse=True
        )
        counts = np.bincount(place, np.concatenate([np.diff(chunk[3]) for chunk in self._chunks]))
        tiles = np.column_stack(np.divmod(keys, 1 << _TILE_BITS)) - (1 << _TILE_BITS - 1)
        return (tiles + 0.5) * self.tile_size, counts.astype(np.int64)

    def within(self, box: Box) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the rows and the records inside a box, for each chunk that has any."""
        low, high = self._tile_of(box)
        for first_row, first_byte, keys, starts in self._chunks:
            near = np.arange(*np.searchsorted(keys, [_key(low), _key(high) + 1]))
            y = keys[near] & ((1 << _TILE_BITS) - 1)
            near = near[(y >= low[1]) & (y <= high[1])]
            if len(near):
                sizes = starts[near + 1] - starts[near]
                rows = np.arange(sizes.sum()) + np.repeat(starts[near + 1] - sizes.cumsum(), sizes)
                # Unlike seeking, a mapping is safe in forked workers. It is released at once.
                stored = np.memmap(self.file, self.dtype, "r", first_byte, (starts[-1],))
                records = np.asarray(stored).take(rows)
                if len(inside := np.flatnonzero(is_inside(records["xyz"], box))):
                    yield first_row + rows[inside], records.take(inside)

    def _tile_of(self, xy: np.ndarray) -> np.ndarray:
        middle = 1 << _TILE_BITS - 1
        return np.floor(xy / self.tile_size).clip(-middle, middle - 1).astype(np.int64) + middle


def is_inside(xyz: np.ndarray, box: Box) -> np.ndarray:
    """Marks the points whose x and y are in the box, which includes only its lower edges."""
    x, y = xyz[:, 0], xyz[:, 1]
    return (x >= box[0, 0]) & (x < box[1, 0]) & (y >= box[0, 1]) & (y < box[1, 1])


def widened(box: Box, margin: float) -> Box:
    return box + np.array([[-margin], [margin]])


def box_around(xyz: np.ndarray) -> Box:
    return np.array([[extreme(xyz[:, axis]) for axis in (0, 1)] for extreme in (np.min, np.max)])


def _key(tiles: np.ndarray) -> np.ndarray:
    return tiles[..., 0] << _TILE_BITS | tiles[..., 1]
