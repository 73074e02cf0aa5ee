"""The header of a LAS file, and its variable-length records before and after the points."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .....errors import InputError
from ...limits import damaged

# The header of LAS 1.4. Those of earlier versions are the start of it.
FIELDS = np.dtype([
    ("signature", "S4"), ("source_id", "<u2"), ("encoding", "<u2"), ("guid", "V16"),
    ("major_version", "u1"), ("minor_version", "u1"), ("system_software_and_date", "V68"),
    ("header_size", "<u2"), ("points_start", "<u4"), ("vlr_count", "<u4"),
    ("point_format", "u1"), ("point_size", "<u2"),
    ("legacy_count", "<u4"), ("legacy_count_by_return", "<u4", 5),
    ("scale", "<f8", 3), ("offset", "<f8", 3), ("max_and_min", "<f8", (3, 2)),
    ("waveforms_start", "<u8"),
    ("evlr_start", "<u8"), ("evlr_count", "<u4"), ("count", "<u8"), ("count_by_return", "<u8", 15),
])  # fmt: skip
COMPRESSED_BIT = 0x80  # LAZ sets it in the number of the point format.

_SIZES = {0: 227, 1: 227, 2: 227, 3: 235}  # By minor version.
_FORMAT_BITS = 0x3F
_WAVEFORM_FORMATS = (4, 5, 9, 10)
# Both start a record with its user, its number, the size of its data and a description.
_VLR_HEAD, _EVLR_HEAD = struct.Struct("<2x16sHH32s"), struct.Struct("<2x16sHQ32s")
_MAX_RECORDS = 100_000
_LARGEST_RECORD_IN_MEMORY = 1 << 24  # Waveforms can be far larger than the points.


class Record(NamedTuple):
    """A variable-length record. ``key`` is its user and number, and ``start`` its first byte."""

    key: tuple[bytes, int]
    head: bytes
    data: bytes | memoryview
    start: int = 0

    @staticmethod
    def new(key: tuple[bytes, int], description: bytes, data: bytes) -> "Record":
        """Returns a record that goes before the points."""
        return Record(key, _VLR_HEAD.pack(*key, len(data), description), data)

    @property
    def size(self) -> int:
        return len(self.head) + len(self.data)


@dataclass(frozen=True)
class Header:
    """Everything in a LAS file but its points.

    Attributes:
        fields: The fixed fields, as one record of the type ``FIELDS``.
        trailing_bytes: Any further bytes of the header.
        vlrs: The records before the points.
        padding: Any bytes between those records and the points.
        evlrs: The extended records after the points.
        points_end: The byte at which the extended records start, or the file ends.
    """

    fields: np.ndarray
    trailing_bytes: bytes
    vlrs: list[Record]
    padding: bytes
    evlrs: list[Record]
    points_end: int

    @property
    def count(self) -> int:
        return int(self.fields["count"] or self.fields["legacy_count"])

    @property
    def points_start(self) -> int:
        return int(self.fields["points_start"])

    @property
    def point_size(self) -> int:
        return int(self.fields["point_size"])

    @property
    def point_format(self) -> int:
        return int(self.fields["point_format"]) & _FORMAT_BITS

    @property
    def is_compressed(self) -> bool:
        return bool(self.fields["point_format"] & COMPRESSED_BIT)

    @property
    def has_waveforms(self) -> bool:
        """Whether the file holds waveforms itself, and does not only point to another's."""
        return any(record.start == self.fields["waveforms_start"] for record in self.evlrs)

    @property
    def bounds(self) -> np.ndarray | None:
        """The (2, 3) minimum and maximum in the file's unit, unless they were left unset."""
        bounds = self.fields["max_and_min"].T[::-1].copy()
        is_set = np.isfinite(bounds).all() and bounds.any() and (bounds[0] <= bounds[1]).all()
        return bounds if is_set and self.count else None

    def data(self, key: tuple[bytes, int]) -> list[bytes]:
        """Returns the data of each record with the given user and number."""
        return [bytes(record.data) for record in self.vlrs + self.evlrs if record.key == key]


def read_header(path: Path) -> Header:
    """Reads the header and the records, each of which must lie inside the file."""
    size = path.stat().st_size
    if size < _SIZES[0]:
        raise damaged(path, "It is shorter than a LAS header.")
    file = np.memmap(path, np.uint8, "r").data
    if file[:4] != b"LASF":
        raise InputError(f"{path}: is not a LAS or LAZ file, which would start with 'LASF'.")

    fields = _unpack_fields(file[: FIELDS.itemsize])
    header_size, points_start = int(fields["header_size"]), int(fields["points_start"])
    fields_size = min(header_size, _SIZES.get(int(fields["minor_version"]), FIELDS.itemsize))
    fields = _unpack_fields(file[:fields_size])
    counts = {int(fields["count"]), int(fields["legacy_count"])} - {0}
    scale_is_valid = (
        np.isfinite([fields["scale"], fields["offset"]]).all() and fields["scale"].all()
    )
    if (
        not _SIZES[0] <= header_size <= points_start <= size
        or len(counts) > 1
        or not scale_is_valid
    ):
        raise damaged(path, "The sizes, counts or scales in its header are impossible.")

    vlrs = _read_records(path, file[:points_start], header_size, fields["vlr_count"], _VLR_HEAD)
    evlrs = _read_records(path, file, fields["evlr_start"], fields["evlr_count"], _EVLR_HEAD)
    waveforms_start = int(fields["waveforms_start"])
    if (
        fields["point_format"] & _FORMAT_BITS in _WAVEFORM_FORMATS
        and waveforms_start >= points_start
        and all(record.start != waveforms_start for record in evlrs)
    ):  # LAS 1.3 has no other extended record, and so no count of them.
        evlrs += _read_records(path, file, waveforms_start, 1, _EVLR_HEAD)
    padding_start = header_size + sum(record.size for record in vlrs)
    return Header(
        fields,
        bytes(file[fields_size:header_size]),
        vlrs,
        bytes(file[padding_start:points_start]),
        evlrs,
        min([size, *(record.start for record in evlrs)]),
    )


def _unpack_fields(data: memoryview) -> np.ndarray:
    return np.frombuffer(bytes(data).ljust(FIELDS.itemsize, b"\0"), FIELDS).reshape(())


def _read_records(
    path: Path,
    file: memoryview,
    start: int | np.ndarray,
    count: int | np.ndarray,
    head: struct.Struct,
) -> list[Record]:
    records, start = [], int(start)
    for _ in range(int(count)):
        data_start = start + head.size
        if data_start > len(file) or count > _MAX_RECORDS:
            raise damaged(path, f"Its header promises {count:,} records, which it does not hold.")
        user, number, size, _ = head.unpack_from(file, start)
        data = file[data_start : data_start + size]
        if len(data) != size:
            raise damaged(path, "One of its variable-length records is incomplete.")
        kept = data if size > _LARGEST_RECORD_IN_MEMORY else bytes(data)
        key = user.partition(b"\0")[0], number
        records.append(Record(key, bytes(file[start:data_start]), kept, start))
        start = data_start + size
    return records
