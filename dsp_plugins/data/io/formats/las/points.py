"""Reading any range of the points of a LAS or LAZ file."""

from collections.abc import Collection
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
from laspy import DecompressionSelection as Layers
from laspy import PackedPointRecord, PointFormat

from .....files import reading
from ...columns import distinct
from ...limits import check_claim, damaged
from ...records import read_records
from . import extra_fields
from .header import read_header
from .laz import Chunks

# A LAZ file within both limits is decompressed once, for reading and for writing back.
_MOST_POINTS_KEPT, _MOST_BYTES_KEPT = 20_000_000, 800_000_000
_FEWEST_POINTS_DECOMPRESSED = 400_000  # Enough chunks to keep several cores busy.
_LAYERS = {  # The layer of each standard field that is not stored with x and y.
    "z": Layers.Z,
    "intensity": Layers.INTENSITY,
    "classification": Layers.CLASSIFICATION,
    "scan_angle": Layers.SCAN_ANGLE,
    "user_data": Layers.USER_DATA,
    "point_source_id": Layers.POINT_SOURCE_ID,
    "gps_time": Layers.GPS_TIME,
    "nir": Layers.NIR,
    **dict.fromkeys(["red", "green", "blue"], Layers.RGB),
    **dict.fromkeys(["synthetic", "key_point", "withheld", "overlap"], Layers.FLAGS),
    **dict.fromkeys(["x", "y", "return_number", "number_of_returns"], Layers.base()),
}


class _Block(NamedTuple):
    """Points that have been read, starting at the index ``start``."""

    start: int
    layers: Layers
    records: np.ndarray


class LasFile:
    """A LAS or LAZ file whose header has been read and checked.

    Attributes:
        header: Everything but the points.
        point_format: laspy's description of the standard fields.
        extra_fields: The descriptor of each further field, by its name.
        column_names: The names of all fields, starting with x, y and z.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.header = path, read_header(path)
        header = self.header
        self.point_format = PointFormat(header.point_format)
        standard = ["x", "y", "z", *list(self.point_format.dimension_names)[3:]]
        extra_size = header.point_size - self.point_format.size
        descriptors = extra_fields.read_descriptors(path, header, extra_size)
        self.column_names = distinct([*standard, *map(extra_fields.name_of, descriptors)])
        self.extra_fields = dict(zip(self.column_names[len(standard) :], descriptors, strict=True))
        extra = [
            (f"extra {name}", extra_fields.type_of(d)) for name, d in self.extra_fields.items()
        ]
        self._dtype = np.dtype([*self.point_format.dtype().descr, *extra])

        self._check_size()
        self._chunks = Chunks(path, header) if header.is_compressed else None
        self._block = _Block(0, Layers.all(), np.zeros(0, self._dtype))

    def read_columns(self, rows: slice, names: Collection[str]) -> dict[str, np.ndarray]:
        """Reads some rows of the named fields, with their scales and offsets applied."""
        layers = reduce(or_, (_LAYERS.get(name, Layers.all()) for name in names), Layers.base())
        records = self.read_records(rows, layers)
        with np.errstate(all="ignore"):
            return {name: self.column(records, name) for name in names}

    def read_records(self, rows: slice, layers: Layers | None = None) -> np.ndarray:
        """Reads some points as they are stored. Fields outside ``layers`` may be left unset."""
        layers = Layers.all() if layers is None else layers
        start, block = rows.start, self._block
        in_block = block.start <= start and rows.stop <= block.start + len(block.records)
        if rows.stop > start and not (in_block and layers in block.layers):
            with reading(self.path, "a LAS or LAZ file"):
                block = self._block = self._read_block(rows, layers)
        return block.records[start - block.start :][: rows.stop - start]

    def column(self, records: np.ndarray, name: str) -> np.ndarray:
        """Returns one field of points that are as stored."""
        if name in ("x", "y", "z"):
            axis = "xyz".index(name)
            values = records[name.upper()] * self.header.fields["scale"][axis]
            values += self.header.fields["offset"][axis]
            return values
        if name in self.extra_fields:
            return extra_fields.scaled(self.extra_fields[name], records[f"extra {name}"])
        return np.asarray(PackedPointRecord(records, self.point_format)[name])

    def _read_block(self, rows: slice, layers: Layers) -> _Block:
        header, start, stop = self.header, rows.start, rows.stop
        if self._chunks is None:
            with self.path.open("rb") as file:
                file.seek(header.points_start + start * header.point_size)
                return _Block(start, Layers.all(), read_records(file, self._dtype, stop - start))
        if header.count <= min(_MOST_POINTS_KEPT, _MOST_BYTES_KEPT // header.point_size):
            start, stop, layers = 0, header.count, Layers.all()
        stop = min(max(stop, start + _FEWEST_POINTS_DECOMPRESSED), header.count)
        first_points = self._chunks.first_points
        first = int(np.searchsorted(first_points, start, "right")) - 1
        points = self._chunks.decompress(first, int(np.searchsorted(first_points, stop)), layers)
        return _Block(int(first_points[first]), layers, points.view(self._dtype))

    def _check_size(self) -> None:
        header = self.header
        end = header.points_start + header.count * header.point_size
        check_claim(self.path, header.count, 0 if header.is_compressed else end)
        # A writer that was interrupted leaves whole points that its header does not count.
        unused = header.points_end - end
        if not header.is_compressed and (
            unused < 0 or (unused and unused % header.point_size == 0)
        ):
            raise damaged(self.path, f"It does not hold the {header.count:,} points promised.")
