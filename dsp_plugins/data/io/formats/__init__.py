"""One module for each file format, and the table that picks one by a file's suffix.

A format's module defines these functions, of which only the first is required:

* ``read(path, names)`` returns a ``PointFile``, or a ``PointStream`` if the format can be read in
  chunks. ``names`` are the user's names for the columns, or ``None``.
* ``write(points, path, added)`` writes a ``PointStream`` of any format, with further columns.
* ``check(points, path, added)`` raises an ``InputError`` if ``write`` would fail or lose values.
  It is also called before the work, with one example value for each added column.
"""

from importlib import import_module
from types import ModuleType

FORMATS = {
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".pcd": "pcd",
    ".e57": "e57",
    ".off": "off",
    ".obj": "obj",
    ".npy": "npy",
    ".npz": "npz",
    ".bin": "kitti",
    ".xyz": "text",
    ".pts": "text",
    ".txt": "text",
    ".csv": "text",
    ".asc": "text",
}


def format_of(suffix: str) -> ModuleType:
    """Imports the module for a suffix, so that a format's library is loaded only when needed."""
    return import_module(f"{__name__}.{FORMATS[suffix.lower()]}")
