"""LAS, LAZ and COPC.

laspy defines the point formats and lazrs compresses them. The header and its records are handled
here as bytes, so that a copy keeps all of them, and so that no size in a damaged file reaches a
library that would trust it.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...point_file import PointFile
from ...point_stream import PointStream
from .crs import metres_per_unit
from .points import LasFile
from .writing import check_copy, copy_with


def read(path: Path, names: Sequence[str] | None) -> PointStream:
    las = LasFile(path)
    unit = metres_per_unit(path, las.header)
    template = PointFile.of(
        path,
        las.read_columns(slice(0, 0), las.column_names),
        copy_with=partial(copy_with, las),
        metres_per_unit=unit,
        check_copy=partial(check_copy, las),
        unconvertible="the waveforms" if las.header.has_waveforms else None,
    )
    bounds = las.header.bounds
    if bounds is not None and unit is not None:
        bounds = bounds * unit
    return PointStream(template, las.header.count, las.read_columns, bounds)
