"""LAZ: points that are compressed in independent chunks, followed by a table of those chunks."""

import multiprocessing
import os
import struct
from collections.abc import Iterable
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import lazrs
import numpy as np
from laspy import DecompressionSelection, PointFormat

from ...limits import damaged
from .header import Header, Record

RECORD_KEY = (b"laszip encoded", 22204)

_OFFSET, _TABLE_HEAD = struct.Struct("<q"), struct.Struct("<II")
_UNCHUNKED, _LAYERED = 1, 3  # Two of the methods, whose number starts the record.
_ITEMS_START = 34  # In the record, the list of the parts of a point starts at this byte.
_ITEM = np.dtype([("type", "<u2"), ("size", "<u2"), ("version", "<u2")])
_LAYERS_BY_ITEM = {10: 9, 11: 1, 12: 2, 13: 1}  # Extra bytes have one layer each.
_IMPORTING_PROCESS = os.getpid()


class Chunks:
    """The chunks of a LAZ file.

    lazrs allocates whatever sizes a file states, and ends the process if that fails. So every
    size is first checked against the file.

    Attributes:
        first_points: The index of each chunk's first point, and then the number of points.
    """

    def __init__(self, path: Path, header: Header) -> None:
        self._path, self._point_size = path, header.point_size
        self._record = b"".join(header.data(RECORD_KEY)[:1])
        items, expected = map(_items, (self._record, _settings(header).record_data()))
        if items != expected:
            raise damaged(path, "Its compression does not match its point format.")
        self._method = int.from_bytes(self._record[:2], "little")
        self._layers = sum(_LAYERS_BY_ITEM.get(kind, size) for kind, size in items)
        if (self._method == _LAYERED) != (header.point_format >= 6):
            raise damaged(path, "Its compression does not match its point format.")

        start = header.points_start
        if self._method == _UNCHUNKED:
            table = [(header.count, header.points_end - start)]
        else:
            table, start = self._read_table(header), start + _OFFSET.size
        self.first_points = np.cumsum([0, *(points for points, _ in table)])
        self._first_bytes = np.cumsum([start, *(size for _, size in table)])
        if self.first_points[-1] != header.count or self._hides_points(header):
            raise self._wrong_count(header)

    def decompress(self, first: int, last: int, layers: DecompressionSelection) -> np.ndarray:
        """Returns the bytes of the points of the chunks from ``first`` up to ``last``.

        Args:
            first: The index of the first chunk.
            last: The index after that of the last chunk.
            layers: The fields that are needed. Point formats 6 to 10 can skip the others.
        """
        counts = np.diff(self.first_points[first : last + 1]).tolist()
        data, chunks = self._read(first, last)
        if self._method == _LAYERED:
            for chunk, count in zip(chunks, counts, strict=True):
                self._check_layers(chunk, count)
        points = np.empty(sum(counts) * self._point_size, np.uint8)
        if _may_use_threads() and len(chunks) > 1:
            table = list(zip(counts, map(len, chunks), strict=True))
            lazrs.decompress_points_with_chunk_table(
                data, self._record, points, table, layers.to_lazrs()
            )
        else:
            parts = np.split(points, np.cumsum(counts)[:-1] * self._point_size)
            for chunk, part in zip(chunks, parts, strict=True):
                self._decompress_one(chunk, part, layers)
        return points

    def _read(self, first: int, last: int) -> tuple[bytes, list[memoryview]]:
        """Returns the compressed bytes of some chunks, and a view of each chunk's own."""
        ends = (self._first_bytes[first : last + 1] - self._first_bytes[first]).tolist()
        with self._path.open("rb") as file:
            file.seek(self._first_bytes[first])
            data = file.read(ends[-1])
        return data, [memoryview(data)[a:b] for a, b in pairwise(ends)]

    def _decompress_one(
        self, chunk: memoryview, points: np.ndarray, layers: DecompressionSelection
    ) -> None:
        """Decompresses a chunk in this thread, as a file that is not divided into chunks."""
        record = _UNCHUNKED.to_bytes(2, "little") + self._record[2:]
        lazrs.LasZipDecompressor(BytesIO(chunk), record, layers.to_lazrs()).decompress_many(points)

    def _read_table(self, header: Header) -> list[tuple[int, int]]:
        """Returns the number of points and of bytes in each chunk."""
        start, settings = header.points_start + _OFFSET.size, lazrs.LazVlr(self._record)
        if not header.count and header.points_end <= start:
            return []
        with self._path.open("rb") as file:
            file.seek(header.points_start)
            (table_start,) = _OFFSET.unpack(file.read(_OFFSET.size))
            if table_start == -1:  # A writer that cannot seek puts the offset at the end.
                file.seek(-_OFFSET.size, os.SEEK_END)
                (table_start,) = _OFFSET.unpack(file.read(_OFFSET.size))
            if not start <= table_start <= header.points_end - _TABLE_HEAD.size:
                raise damaged(self._path, "Its table of compressed chunks is missing.")
            file.seek(table_start)
            _, length = _TABLE_HEAD.unpack(file.read(_TABLE_HEAD.size))
            if length > (table_start - start) // self._point_size + 1:
                raise damaged(self._path, f"Its table promises {length:,} compressed chunks.")
            file.seek(table_start)
            table = lazrs.read_chunk_table_only(file, settings)
        if sum(size for _, size in table) > table_start - start:
            raise damaged(self._path, "Its table of compressed chunks does not match its size.")

        # A chunk starts with one uncompressed point. Some writers end with a chunk that has none.
        if table and table[-1][1] < self._point_size:
            table.pop()
        if settings.uses_variable_size_chunks():
            return table
        starts = range(0, header.count, settings.chunk_size())
        if len(starts) != len(table):
            raise self._wrong_count(header)
        return [
            (min(starts.step, header.count - first), size)
            for first, (_, size) in zip(starts, table, strict=True)
        ]

    def _check_layers(self, chunk: memoryview, count: int) -> None:
        """After its first point, a chunk states its number of points and the size of each layer."""
        stated_count, *sizes = struct.unpack_from(f"<{1 + self._layers}I", chunk, self._point_size)
        if stated_count != count or sum(sizes) > len(chunk):
            raise damaged(self._path, "A compressed chunk does not match its header.")

    def _hides_points(self, header: Header) -> bool:
        """Returns whether the last chunk goes on after the point that the header counts last.

        The counts by return raise the suspicion, but tools often leave those out of date.
        """
        chunks, by_return = len(self.first_points) - 1, header.fields["legacy_count_by_return"]
        counted = max(int(by_return.sum()), int(header.fields["count_by_return"].sum()))
        if self._method in (_UNCHUNKED, _LAYERED) or not chunks or counted == header.count:
            return False
        points = np.empty((header.count - self.first_points[-2]) * self._point_size, np.uint8)
        try:  # The right number of points needs every byte of the chunk.
            chunk = self._read(chunks - 1, chunks)[1][0][:-4]
            self._decompress_one(chunk, points, DecompressionSelection.all())
        except lazrs.LazrsError:
            return False
        return True

    def _wrong_count(self, header: Header) -> Exception:
        return damaged(self._path, f"Its chunks do not hold the {header.count:,} points promised.")


def compression_record(header: Header, point_size: int) -> Record:
    """Returns the record that says how the points are compressed, once they have ``point_size``."""
    return Record.new(RECORD_KEY, b"http://laszip.org", _settings(header, point_size).record_data())


def write_compressed(file: BinaryIO, record: Record, batches: Iterable[np.ndarray]) -> None:
    """Compresses and writes points, and then the table of their chunks.

    Args:
        file: The output, at the start of the points.
        record: What :func:`compression_record` returned.
        batches: Arrays of points. Each but the last must fill a whole number of chunks.
    """
    settings, start, table = lazrs.LazVlr(bytes(record.data)), file.tell(), []
    file.write(_OFFSET.pack(-1))
    for points in batches:
        # This gives the points of a whole file: an offset, the chunks and their table.
        data = lazrs.compress_points(settings, points.view(np.uint8), _may_use_threads())
        table += lazrs.read_chunk_table(BytesIO(data), settings)
        file.write(memoryview(data)[_OFFSET.size : _OFFSET.unpack_from(data)[0]])
    table_start, encoded = file.tell(), BytesIO()
    lazrs.write_chunk_table(encoded, table, settings)
    file.write(encoded.getvalue())
    file.seek(start)
    file.write(_OFFSET.pack(table_start))
    file.seek(0, os.SEEK_END)


def _settings(header: Header, point_size: int | None = None) -> lazrs.LazVlr:
    extra_bytes = (point_size or header.point_size) - PointFormat(header.point_format).size
    return lazrs.LazVlr.new_for_compression(header.point_format, extra_bytes)


def _items(record: bytes) -> list[tuple[int, int]]:
    """Returns the type and size of each part of a point."""
    count = int.from_bytes(record[_ITEMS_START - 2 : _ITEMS_START], "little")
    items = record[_ITEMS_START : _ITEMS_START + count * _ITEM.itemsize]
    return [(kind, size) for kind, size, _ in np.frombuffer(items, _ITEM).tolist()]


def _may_use_threads() -> bool:
    """A forked process inherits lazrs's thread pool without the threads, and would hang."""
    return os.getpid() == _IMPORTING_PROCESS and multiprocessing.parent_process() is None
