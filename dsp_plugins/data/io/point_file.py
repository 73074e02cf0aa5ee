"""The points of a file, held in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from .columns import Columns, columns_by_field, field_values
from .positions import UnitLengths, position_columns, positions, unit_in_names

Copier = Callable[[Path, Columns], None]


@dataclass(frozen=True)
class PointFile:
    """A file's points, in its own order.

    Attributes:
        path: The file that they were read from.
        xyz: (N, 3) float64 positions, in metres if the file states its unit. A row may be NaN.
        columns: Every column, with the name, type and unit that it has in the file.
        faces: (F, 3) vertex indices of the triangles, by default ``None`` for no mesh.
        copy_with: A function that writes the same file to a path, with further columns. The
            default, ``None``, is for a format that cannot hold them. :func:`writer_for` is the
            safe way to call it.
        metres_per_unit: The length of the file's unit along x, y and z, by default ``None``
            for a file that does not state it.
        check_copy: A function with the arguments of ``copy_with`` that only raises an
            ``InputError`` if the copy is impossible. By default a copy is always possible.
        unconvertible: A description of any contents that no other format can hold
            (default: None).

    Example:
        >>> columns = {name: np.zeros(5) for name in ["X", "Y", "Z", "R", "G", "B"]}
        >>> points = PointFile.of(Path("scan.txt"), columns)
        >>> points.xyz.shape, points.fields["color"].shape, points.states_unit
        ((5, 3), (5, 3), False)
    """

    path: Path
    xyz: np.ndarray
    columns: Columns
    faces: np.ndarray | None = None
    copy_with: Copier | None = None
    metres_per_unit: UnitLengths | None = None
    check_copy: Copier | None = None
    unconvertible: str | None = None

    @staticmethod
    def of(
        path: Path,
        columns: Columns,
        faces: np.ndarray | None = None,
        copy_with: Copier | None = None,
        metres_per_unit: UnitLengths | None = None,
        **attributes: Any,
    ) -> "PointFile":
        """Builds a point file from its other attributes, taking ``xyz`` from the columns."""
        names = position_columns(columns)
        if not names:
            raise InputError(
                f"{path}: has the columns {', '.join(columns)}, but not x, y and z. "
                "Name them with --columns (columns= in Python)."
            )
        if any(columns[name].ndim != 1 or columns[name].dtype.kind not in "fiu" for name in names):
            raise InputError(f"{path}: its x, y and z are not one real number for each point.")
        metres_per_unit = metres_per_unit or unit_in_names(names)
        xyz = positions(columns, metres_per_unit)
        return PointFile(path, xyz, columns, faces, copy_with, metres_per_unit, **attributes)

    @property
    def states_unit(self) -> bool:
        """Whether the file itself says what its unit is, so that ``xyz`` is in metres."""
        return self.metres_per_unit is not None

    @cached_property
    def field_columns(self) -> dict[str, tuple[str, ...]]:
        """The names of the columns that each of the ``fields`` is made of."""
        axes = position_columns(self.columns)
        return columns_by_field(name for name in self.columns if name not in axes)

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """All but the positions, by lower-case name. ``"color"`` and ``"normal"`` are (N, 3)."""
        return {
            field: field_values(self.columns, names) for field, names in self.field_columns.items()
        }
