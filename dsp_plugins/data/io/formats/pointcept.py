"""Pointcept's layout: one folder for each scan, with one NPY file for each field."""

from pathlib import Path

from ....errors import InputError
from ....files import visible_files
from ..column_guessing import name_columns
from ..point_file import PointFile
from .npy import load_array

POSITIONS = "coord.npy"
_FIELD_NAMES = {  # By the stem of the file. ScanNet's labels come in sets of 20 and 200 classes.
    "color": "color",
    "normal": "normal",
    "strength": "intensity",
    "segment": "label",
    "segment20": "label",
}


def is_scan(folder: Path) -> bool:
    """Returns whether a folder holds the positions and at least one other field of a scan."""
    return (folder / POSITIONS).is_file() and any(
        (folder / f"{stem}.npy").is_file() for stem in _FIELD_NAMES
    )


def scan_folder(path: Path) -> Path | None:
    """Returns the folder of the scan that the file ``path`` is a field of, if it is one."""
    return path.parent if path.suffix == ".npy" and is_scan(path.parent) else None


def read(path: Path) -> PointFile:
    """Reads a scan, given its folder or its file of positions."""
    folder = scan_folder(path) or path
    columns = name_columns(folder / POSITIONS, load_array(folder / POSITIONS), ("x", "y", "z"))
    count = len(columns["x"])
    for file in visible_files(folder, "*.npy"):
        if file.name == POSITIONS:
            continue
        values, name = load_array(file), _FIELD_NAMES.get(file.stem, file.stem)
        if values.shape[:1] == (count,):
            columns.setdefault(name, values[:, 0] if values.shape[1:] == (1,) else values)
        elif file.stem in _FIELD_NAMES:
            raise InputError(
                f"{file}: has shape {values.shape}, but the scan has {count:,} points."
            )
    return PointFile.of(path, columns)
