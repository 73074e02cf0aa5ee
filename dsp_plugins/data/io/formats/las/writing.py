"""Copying a LAS or LAZ file with further fields.

The copy is LAS 1.4, the first version that defines extra fields: PDAL ignores them in earlier
ones. It keeps the point format, and every record but the index of a COPC file.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from laspy import PackedPointRecord

from .....errors import InputError
from ...columns import Columns, flattened, make_way
from ...point_stream import row_slices
from ...records import as_number_type, widened, write_records
from . import extra_fields, laz
from .header import COMPRESSED_BIT, FIELDS, Record
from .points import LasFile

_LONGEST_NAME = extra_fields.DESCRIPTOR["name"].itemsize
_MOST_EXTRA_FIELDS = 0xFFFF // extra_fields.DESCRIPTOR.itemsize  # They share one record.
_LARGEST_POINT = 0xFFFF
_FIRST_FORMAT_OF_LAS_1_4 = 6


def check_copy(las: LasFile, path: Path, added: Columns) -> None:
    """Refuses columns that do not fit the standard fields, or the limits on extra fields."""
    copy = _Copy(las, added)
    for name, values in copy.replaced.items():
        dimension = las.point_format.dimension_by_name(name)
        if len(values) and not values.max() <= dimension.max:
            raise InputError(
                f"{path}: {name} would go up to {values.max()}, but in point format "
                f"{las.header.point_format} of {las.path.name} it ends at {dimension.max}. Choose "
                "another field, or convert the file to a point format from 6 to 10."
            )
    for name in [*copy.appended, *copy.renamed.values()]:
        if len(name.encode()) > _LONGEST_NAME:
            raise InputError(
                f"{path}: the name {name} is longer than the {_LONGEST_NAME} bytes that LAS "
                "allows. Choose a shorter one, or write a .ply file."
            )
    extra_count = len(las.extra_fields) + len(copy.new_types)
    if extra_count > _MOST_EXTRA_FIELDS or copy.point_size > _LARGEST_POINT:
        raise InputError(f"{path}: would have more fields than LAS allows. Write a .ply file.")


def copy_with(las: LasFile, path: Path, added: Columns) -> None:
    """Writes the points a chunk at a time, and then the header that summarises them."""
    copy, is_compressed = _Copy(las, added), path.suffix.lower() == ".laz"
    compression = [laz.compression_record(las.header, copy.point_size)] if is_compressed else []
    evlrs = _kept(las.header.evlrs)
    with path.open("wb") as file:
        file.write(copy.header(compression, evlrs, points_end=0))
        if compression:
            laz.write_compressed(file, compression[0], copy.points())
        else:
            for points in copy.points():
                write_records(file, points)
        points_end = file.tell()
        file.writelines(part for record in evlrs for part in (record.head, record.data))
        file.seek(0)
        file.write(copy.header(compression, evlrs, points_end))


class _Copy:
    """The points and the header of a copy.

    Attributes:
        replaced: The added columns that go into standard fields.
        appended: The added columns that become extra fields.
        renamed: The new name of each field that is in the way. The old values of a standard
            field become an extra field of that name.
        new_types: The type of each new extra field.
    """

    def __init__(self, las: LasFile, added: Columns) -> None:
        self._las = las
        standard = [name for name in las.column_names[3:] if name not in las.extra_fields]
        added = flattened(added)
        self.replaced = {name: values for name, values in added.items() if name in standard}
        self.appended = {name: values for name, values in added.items() if name not in standard}
        self.renamed = make_way([*self.replaced, *las.extra_fields], added)
        no_rows = slice(0, 0)
        empty = self._new_fields(las.read_records(no_rows), no_rows)
        self.new_types = {name: values.dtype for name, values in empty.items()}
        self.point_size = las.header.point_size + sum(t.itemsize for t in self.new_types.values())
        # The minimum and maximum of every chunk, for the positions and the new fields.
        self._extremes: dict[str, list[float]] = defaultdict(list)
        self._count_by_return = np.zeros(16, np.int64)

    def points(self) -> Iterator[np.ndarray]:
        """Yields the copy's points, and gathers the statistics that its header needs."""
        las = self._las
        for rows in row_slices(las.header.count):
            records = las.read_records(rows)
            new_fields = self._new_fields(records, rows)
            points = widened(records, new_fields)
            standard_part = np.ndarray(
                len(points), las.point_format.dtype(), points, 0, points.strides
            )
            standard = PackedPointRecord(standard_part, las.point_format)
            for name, values in self.replaced.items():
                is_unsigned = las.point_format.dimension_by_name(name).min == 0
                old = new_fields[self.renamed[name]]
                kept = is_unsigned & (values[rows] < 0)
                standard[name] = np.where(kept, old, values[rows].astype(old.dtype))

            for name, values in {**{axis: records[axis] for axis in "XYZ"}, **new_fields}.items():
                values = np.ascontiguousarray(values)
                extremes = np.fmin.reduce(values), np.fmax.reduce(values)
                self._extremes[name] += [value.item() for value in extremes if not np.isnan(value)]
            self._count_by_return += np.bincount(standard["return_number"], minlength=16)
            yield points

    def header(self, compression: list[Record], evlrs: list[Record], points_end: int) -> bytes:
        """Returns all that precedes the points. Its size does not depend on the statistics."""
        source = self._las.header
        vlrs = [*_kept(source.vlrs), *self._extra_fields_record(), *compression]
        records = b"".join(part for record in vlrs for part in (record.head, record.data))

        fields = source.fields.copy()
        fields["major_version"], fields["minor_version"] = 1, max(4, int(fields["minor_version"]))
        fields["header_size"] = header_size = FIELDS.itemsize + len(source.trailing_bytes)
        fields["points_start"] = header_size + len(records) + len(source.padding)
        fields["point_format"] = source.point_format | (COMPRESSED_BIT if compression else 0)
        fields["point_size"], fields["vlr_count"] = self.point_size, len(vlrs)

        fields["count"], fields["count_by_return"] = source.count, self._count_by_return[1:]
        is_legacy = source.point_format < _FIRST_FORMAT_OF_LAS_1_4
        fields["legacy_count"] = source.count if is_legacy else 0
        fields["legacy_count_by_return"] = self._count_by_return[1:6] if is_legacy else 0
        for axis, name in enumerate("XYZ"):
            if stored := self._extremes[name]:
                values = np.array(stored) * fields["scale"][axis] + fields["offset"][axis]
                fields["max_and_min"][axis] = values.max(), values.min()

        fields["evlr_start"], fields["evlr_count"] = points_end if evlrs else 0, len(evlrs)
        fields["waveforms_start"], start = 0, points_end
        for record in evlrs:
            if record.start == source.fields["waveforms_start"]:
                fields["waveforms_start"] = start
            start += record.size
        return fields.tobytes() + source.trailing_bytes + records + source.padding

    def _new_fields(self, records: np.ndarray, rows: slice) -> dict[str, np.ndarray]:
        fields = {name: as_number_type(values[rows]) for name, values in self.appended.items()}
        originals = {self.renamed[name]: self._las.column(records, name) for name in self.replaced}
        return fields | originals

    def _extra_fields_record(self) -> list[Record]:
        descriptors = []
        for name, descriptor in self._las.extra_fields.items():
            descriptors.append(np.array([descriptor]))
            if name in self.renamed:
                descriptors[-1]["name"] = self.renamed[name].encode()
        for name, dtype in self.new_types.items():
            descriptors.append(extra_fields.describe(name, dtype, self._extremes[name]))
        data = b"".join(descriptor.tobytes() for descriptor in descriptors)
        return [Record.new(extra_fields.RECORD_KEY, b"Extra Bytes Record", data)] if data else []


def _kept(records: list[Record]) -> list[Record]:
    """Leaves out the records that describe the layout of the source's points."""
    rewritten = (extra_fields.RECORD_KEY, laz.RECORD_KEY)
    return [r for r in records if r.key not in rewritten and r.key[0] != b"copc"]
