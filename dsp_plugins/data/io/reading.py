"""Finding and reading point files, whatever their format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import reading, visible_files
from .formats import FORMATS, format_of, pointcept
from .limits import damaged
from .point_file import PointFile
from .point_stream import PointStream
from .positions import refuse_degrees

_NOTES = ("readme", "license", "licence", "classes", "notes")
_FIRST_POINTS = 10_000  # They stand for a streamed file whose header has no bounds.


def read_points(path: str | Path, columns: Sequence[str] | None = None) -> PointFile:
    """Reads a point cloud or a mesh.

    Labels in a side file become the field ``label``. A valid file without points, such as an
    empty tile, gives arrays of length zero.

    Args:
        path: A file whose suffix gives its format, or a Pointcept folder.
        columns: The name of each column, for text, ``.npy``, ``.npz`` and ``.bin`` files. By
            default they come from the header, or from the values where those leave no doubt.
    """
    points = _open(Path(path), columns)
    if isinstance(points, PointStream):
        points = points.read()
    if len(points.xyz) and not np.isfinite(points.xyz).all(1).any():
        raise InputError(f"{path}: has no points with a finite position.")
    return points


def open_points(path: str | Path, columns: Sequence[str] | None = None) -> PointStream:
    """Opens a point cloud or a mesh, to be read in chunks.

    LAS, LAZ and binary PLY files are read as their chunks are asked for. Other formats are read
    into memory at once. A LAZ file of up to 20 million points is decompressed only once, and
    stays in memory for as long as the stream does.

    Args:
        path: A file whose suffix gives its format, or a Pointcept folder.
        columns: The name of each column, as for :func:`read_points`. By default they come from
            the file.
    """
    return PointStream.of(_open(Path(path), columns))


def is_point_file(path: Path) -> bool:
    """Returns whether ``path`` is one scan: a file of a known format, or a Pointcept folder."""
    return (path.suffix.lower() in FORMATS and path.is_file()) or pointcept.is_scan(path)


def point_files(folder: Path, pattern: str = "*") -> list[Path]:
    """Lists each scan in a folder once, without its side files and without notes.

    Args:
        folder: The folder to search.
        pattern: A glob pattern. The default searches no subfolders, and ``"**/*"`` all of them.
    """
    scans = (pointcept.scan_folder(path) or path for path in visible_files(folder, pattern))
    return [
        path
        for path in dict.fromkeys(scans)
        if is_point_file(path) and path.stem.lower() not in _NOTES
    ]


def _open(path: Path, names: Sequence[str] | None) -> PointFile | PointStream:
    if pointcept.is_scan(path.parent if path.name == pointcept.POSITIONS else path):
        points = pointcept.read(path)
    elif path.suffix.lower() in FORMATS:
        with reading(path, f"a {path.suffix.lower()} file"):
            points = format_of(path.suffix).read(path, names)
    else:
        raise InputError(f"{path}: is not a point file. Their names end in {' '.join(FORMATS)}.")

    stream = PointStream.of(points)
    faces = stream.faces
    if faces is not None and len(faces) and not 0 <= faces.min() <= faces.max() < stream.count:
        raise damaged(path, "It has a face whose corners are not among its vertices.")
    if stream.count and not stream.states_unit:
        refuse_degrees(path, stream.template.columns, _some_positions(points))
    return points


def _some_positions(points: PointFile | PointStream) -> np.ndarray:
    if isinstance(points, PointFile):
        return points.xyz
    return next(points.chunks(_FIRST_POINTS, ()))[0] if points.bounds is None else points.bounds
