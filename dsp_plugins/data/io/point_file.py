"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import InputError
from .columns import Columns, field_name

# The spellings of the fields that have three columns. Names are compared in lower case.
_VECTORS = {
    "color": ["red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue"],
    "normal": ["nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz"],
}


@dataclass(frozen=True)
class PointFile:
    """A file's points, in its own order.

    Attributes:
        xyz: (N, 3) float64 positions; in metres where the file says what its unit is. A row may
            be NaN.
        columns: Every column, with the name and type that it has in the file.
        faces: (F, 3) triangles, if it is a mesh.
        copy_with: Writes the same file to a path, with further columns. A column that is in the
            way is renamed as :func:`make_way` says. ``None`` if the format cannot hold them.
        states_unit: Whether the file says what its unit is, so that ``xyz`` is in metres.
    """

    path: Path
    xyz: np.ndarray
    columns: Columns
    faces: np.ndarray | None = None
    copy_with: Callable[[Path, Columns], None] | None = None
    states_unit: bool = False

    @staticmethod
    def of(
        path: Path,
        columns: Columns,
        faces: np.ndarray | None = None,
        copy_with: Callable[[Path, Columns], None] | None = None,
    ) -> "PointFile":
        """For columns that include x, y and z."""
        named = {field_name(name): values for name, values in columns.items()}
        if not set("xyz") <= set(named):
            raise InputError(
                f"{path}: has the columns {', '.join(columns)}, but not x, y and z. "
                "Name them with --columns (columns= in Python)."
            )
        xyz = np.stack([named[axis] for axis in "xyz"], 1, dtype=np.float64)
        return PointFile(path, xyz, columns, faces, copy_with)

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """All but xyz, by :func:`field_name`, with ``"color"`` and ``"normal"`` as (N, 3)."""
        fields: dict[str, np.ndarray] = {}
        for name, values in self.columns.items():
            fields.setdefault(field_name(name), values)
        for vector, spellings in _VECTORS.items():
            for names in map(str.split, spellings):
                if set(names) <= set(fields):
                    fields[vector] = np.stack([fields.pop(name) for name in names], 1)
        return {name: values for name, values in fields.items() if name not in ("x", "y", "z")}
