"""Reading and writing point files, by the ending of their name."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ...errors import InputError
from ...files import atomic_write, visible_files
from .arrays import read_bin, read_npy, read_npz, write_npy, write_npz
from .columns import Columns, extended, field_name
from .las import read_las
from .mesh import read_mesh
from .pcd import read_pcd
from .ply import read_ply, write_ply
from .point_file import PointFile
from .text import read_text, write_text

_TEXT = (".xyz", ".pts", ".txt", ".csv")
_READERS: dict[str, Callable[[Path, Sequence[str] | None], PointFile]] = {
    ".ply": read_ply, ".las": read_las, ".laz": read_las, ".pcd": read_pcd,
    ".off": read_mesh, ".obj": read_mesh, ".npy": read_npy, ".npz": read_npz, ".bin": read_bin,
    **dict.fromkeys(_TEXT, read_text),
}  # fmt: skip
_WRITERS: dict[str, Callable[[Path, Columns, np.ndarray | None], None]] = {
    ".ply": write_ply, ".npy": write_npy, ".npz": write_npz, **dict.fromkeys(_TEXT, write_text),
}  # fmt: skip


def read_points(path: str | Path, columns: Sequence[str] | None = None) -> PointFile:
    """Reads a point cloud or a mesh.

    Args:
        columns: The name of each column, for text, ``.npy``, ``.npz`` and ``.bin`` files.
    """
    path = Path(path)
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path}: is not a point file. Their names end in {' '.join(_READERS)}.")
    points = _READERS[path.suffix.lower()](path, columns)
    if len(points.xyz) and not np.isfinite(points.xyz).all(1).any():
        raise InputError(f"{path}: has no points with a finite position.")
    faces = points.faces
    if faces is not None and len(faces) and not 0 <= faces.min() <= faces.max() < len(points.xyz):
        raise InputError(f"{path}: has a face whose corners are not among its vertices.")
    return points


def point_files(folder: Path, pattern: str = "*") -> list[Path]:
    """The point files in a folder, less the notes that lie among them."""
    notes = ("readme", "license", "licence", "classes", "notes")
    return [
        path
        for path in visible_files(folder, pattern)
        if path.suffix.lower() in _READERS and path.is_file() and path.stem.lower() not in notes
    ]


def labelled_name(path: Path) -> Path:
    """Where a file's prediction goes by default."""
    return path.with_stem(f"{path.stem}_labelled")


def writer_for(
    points: PointFile,
    path: Path,
    added: Mapping[str, DTypeLike] | None = None,
    largest: Mapping[str, float] | None = None,
) -> Callable[[Columns], None]:
    """A function that writes ``points`` to ``path``, with further columns, whole or not at all.

    In its own format a file keeps everything. In another, it keeps its columns and faces.

    Args:
        added: The type of each column that will be added. By default they are ``label`` (int16)
            and ``confidence`` (float32).
        largest: The largest value of an added column, where it is known.
    """
    suffix, own = path.suffix.lower(), points.path.suffix.lower()
    copy_with = points.copy_with if suffix == own or {suffix, own} == {".las", ".laz"} else None
    if copy_with is None and suffix not in _WRITERS:
        endings = dict.fromkeys([*([own] if points.copy_with else []), *_WRITERS])
        raise InputError(f"{path}: a {own} file can be written as {' '.join(endings)}.")

    def write(added: Columns) -> None:
        with atomic_write(path) as partial:
            if copy_with is not None:
                copy_with(partial, added)
            else:
                _WRITERS[suffix](partial, extended(_scalars(points.columns), added), points.faces)

    return write


def _scalars(columns: Columns) -> dict[str, np.ndarray]:
    scalars: dict[str, np.ndarray] = {}
    names: tuple[str, ...]
    for name, values in columns.items():
        name = field_name(name) if field_name(name) in ("x", "y", "z") else name
        parts = values.reshape(len(values), -1).T
        names = {"color": ("red", "green", "blue"), "normal": ("nx", "ny", "nz")}.get(name, ())
        if len(names) != len(parts):
            names = (name,) if len(parts) == 1 else tuple(f"{name}_{n}" for n in range(len(parts)))
        scalars |= dict(zip(names, parts, strict=True))
    return scalars
