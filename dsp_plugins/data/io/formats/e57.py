"""E57, through pye57. The scans of a file are placed by their poses and joined."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....errors import InputError
from ..columns import COLOR, NORMAL
from ..limits import check_claim
from ..point_file import PointFile

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_INVALID_STATES = ("cartesianInvalidState", "sphericalInvalidState")
_COLUMN_NAMES = {
    **dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOR, strict=True)),
    **dict(zip(("nor:normalX", "nor:normalY", "nor:normalZ"), NORMAL, strict=True)),
    "rowIndex": "row",
    "columnIndex": "column",
    "timeStamp": "time",
}


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    try:
        from pye57 import ScanHeader, libe57
    except ImportError:
        raise InputError(f"{path}: reading E57 needs an extra. Run: pip install pye57") from None

    file = libe57.ImageFile(str(path), "r")
    try:
        headers = ScanHeader.from_data3d(file.root()["data3D"])
        count = sum(header.point_count for header in headers)
        check_claim(path, count, count / 8)  # A point takes at least one bit.
        scans = [_read_scan(file, header) for header in headers if header.point_count]
    finally:
        file.close()

    sizes = [len(scan["x"]) for scan in scans]
    columns = {axis: np.zeros(0) for axis in "xyz"}
    for name in dict.fromkeys(name for scan in scans for name in scan):
        parts = [scan.pop(name, np.full(n, np.nan)) for scan, n in zip(scans, sizes, strict=True)]
        values = np.concatenate(parts)
        columns[name] = values if name in ("x", "y", "z") else _in_smallest_type(values)
    if len(scans) > 1:
        columns["scan"] = np.repeat(np.arange(len(scans), dtype=np.int32), sizes)
    return PointFile.of(path, columns, metres_per_unit=(1, 1, 1))


def _read_scan(file: Any, header: Any) -> dict[str, np.ndarray]:
    """Returns the columns of one scan, with its positions in the frame of the whole file."""
    from pye57 import libe57
    from pye57.utils import convert_spherical_to_cartesian

    # pye57's own buffers would reject 16-bit colours, and leave out normals and other fields.
    prototype, count = libe57.StructureNode(header.points.prototype()), header.point_count
    number_nodes = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)
    fields = {
        name: np.empty(count)
        for name in header.point_fields
        if isinstance(prototype[name], number_nodes)
    }
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(file, name, values, count, True, True))
    reader = header.points.reader(buffers)
    count_read = reader.read()
    reader.close()
    if count_read != count:
        raise EOFError("a scan ends before its last point")

    if _CARTESIAN[0] in fields:
        xyz = np.stack([fields.pop(name) for name in _CARTESIAN], 1)
    else:
        xyz = convert_spherical_to_cartesian(np.stack([fields.pop(name) for name in _SPHERICAL], 1))
    xyz = xyz @ header.rotation_matrix.T + header.translation
    for name in set(_INVALID_STATES) & set(fields):
        xyz[fields.pop(name) != 0] = np.nan

    columns = dict(zip("xyz", xyz.T, strict=True))
    columns |= {_COLUMN_NAMES.get(name, name): values for name, values in fields.items()}
    if NORMAL[0] in columns:
        normals = header.rotation_matrix @ np.stack([columns[name] for name in NORMAL])
        columns |= dict(zip(NORMAL, normals, strict=True))
    return columns


def _in_smallest_type(values: np.ndarray) -> np.ndarray:
    """Undoes the conversion to float64 in which every field is read."""
    with np.errstate(all="ignore"):
        for dtype in (np.uint8, np.uint16, np.int32, np.float32):
            if np.array_equal(values.astype(dtype), values, equal_nan=True):
                return values.astype(dtype)
    return values
