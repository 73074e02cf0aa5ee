"""The points of a file, read in chunks."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import check_positive
from .columns import Columns, extended, field_values, flattened, rows_of
from .point_file import Copier, PointFile
from .positions import position_columns, positions

WRITE_CHUNK = 1_000_000  # The number of points that are written at once.


@dataclass(frozen=True)
class PointStream:
    """A point file that is read a chunk at a time. :func:`open_points` returns one.

    It holds no open file, and can be read any number of times.

    Attributes:
        template: The file without its rows. It gives the names and types of the ``columns`` and
            ``fields``.
        count: The number of points.
        read_columns: A function that reads a slice of the rows of the named columns.
        bounds: (2, 3) minimum and maximum of ``xyz`` according to the header, or ``None`` if it
            has none. Some tools leave them out of date, so points may lie outside.

    Example:
        >>> columns = {name: np.zeros(5) for name in ["x", "y", "z", "intensity"]}
        >>> stream = PointStream.of(PointFile.of(Path("scan.txt"), columns))
        >>> [(xyz.shape, list(fields)) for xyz, fields in stream.chunks(3)]
        [((3, 3), ['intensity']), ((2, 3), ['intensity'])]
    """

    template: PointFile
    count: int
    read_columns: Callable[[slice, Collection[str]], Columns]
    bounds: np.ndarray | None = None

    @staticmethod
    def of(points: "PointFile | PointStream") -> "PointStream":
        """Gives points that are already in memory the interface of a stream."""
        if isinstance(points, PointStream):
            return points
        columns = points.columns
        if not position_columns(columns):
            columns = {**dict(zip("xyz", points.xyz.T, strict=True)), **columns}
        return PointStream(
            replace(points, xyz=points.xyz[:0], columns=rows_of(columns, slice(0))),
            len(points.xyz),
            lambda rows, names: {name: columns[name][rows] for name in names},
        )

    @property
    def path(self) -> Path:
        """The file that is read."""
        return self.template.path

    @property
    def faces(self) -> np.ndarray | None:
        """(F, 3) vertex indices of the triangles, or ``None`` if the file is not a mesh."""
        return self.template.faces

    @property
    def states_unit(self) -> bool:
        """Whether the file itself says what its unit is, so that ``xyz`` is in metres."""
        return self.template.states_unit

    @property
    def copy_with(self) -> Copier | None:
        """As in :class:`PointFile`: ``None`` if the file's format cannot hold further columns."""
        return self.template.copy_with

    def chunks(
        self, size: int, fields: Collection[str] | None = None
    ) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Yields ``xyz`` and ``fields`` as :class:`PointFile` has them, in the file's order.

        The arrays are the caller's own copies.

        Args:
            size: The number of points in each chunk but the last.
            fields: The fields to read, of which those that the file lacks are left out. By
                default, all are read.
        """
        check_positive(size=size)
        return (self.rows(rows, fields) for rows in row_slices(self.count, size))

    def rows(
        self, rows: slice, fields: Collection[str] | None = None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Reads one chunk, of any consecutive ``rows``. ``fields`` is as for :meth:`chunks`."""
        wanted = {
            field: names
            for field, names in self.template.field_columns.items()
            if fields is None or field in fields
        }
        names = position_columns(self.template.columns)
        columns = self.read_columns(
            rows, names + [name for parts in wanted.values() for name in parts]
        )
        return (
            positions(columns, self.template.metres_per_unit),
            {field: np.array(field_values(columns, parts)) for field, parts in wanted.items()},
        )

    def read(self) -> PointFile:
        """Reads all points into memory."""
        columns = self.read_columns(slice(0, self.count), self.template.columns)
        xyz = positions(columns, self.template.metres_per_unit)
        return replace(self.template, xyz=xyz, columns=columns)

    def table(
        self, rows: slice, added: Columns, axis_names: Collection[str] = ("x", "y", "z")
    ) -> dict[str, np.ndarray]:
        """Returns some rows for writing in another format, with one value per point and column.

        Args:
            rows: The rows to read.
            added: Columns of the whole file's length, which follow the file's own.
            axis_names: The names that the columns of the positions get.
        """
        columns = dict(self.read_columns(rows, self.template.columns))
        axes = dict(zip(axis_names, map(columns.pop, position_columns(columns)), strict=True))
        return flattened(extended(axes | columns, rows_of(added, rows)))


def row_slices(count: int, size: int = WRITE_CHUNK) -> Iterator[slice]:
    """Splits ``count`` rows into consecutive slices of at most ``size`` rows."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
