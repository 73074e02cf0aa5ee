"""PCL's PCD, in all three encodings: ``ascii``, ``binary`` and ``binary_compressed``."""

import math
import struct
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from ....errors import InputError
from ..columns import COLOR, Columns, distinct, extended, flattened
from ..limits import check_claim, damaged
from ..point_file import PointFile
from ..records import (
    as_number_type,
    as_records,
    columns_of,
    parse_records,
    read_records,
    write_records,
)

Header = dict[str, list[str]]  # The words of each line, by its keyword.

_MAX_HEADER_LINES = 1000
_MAX_VALUES_PER_POINT = 1 << 16  # PCL's longest descriptor has about 2,000.
_BEST_COMPRESSION = 100  # LZF never reaches this ratio.
_PACKED_COLORS = ("rgb", "rgba")
_PADDING = "_"  # Fields of this name only align the others.
_SIZES = struct.Struct("<II")  # The compressed and the uncompressed size precede compressed data.


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    with path.open("rb") as file:
        header = _read_header(path, file)
        stored = _read_columns(path, file, header)

    columns = {name: values for name, values in stored.items() if name.strip(_PADDING)}
    for name in _PACKED_COLORS:
        if name in columns:
            blue_green_red = np.ascontiguousarray(columns.pop(name)).view(("u1", 4))[:, :3]
            columns |= dict(zip(COLOR, blue_green_red.T[::-1], strict=True))
    for name, values in columns.items():
        if name.startswith("label") and values.dtype == np.uint32:
            columns[name] = values.view(np.int32)  # An unlabelled point has -1 again.
    return PointFile.of(path, columns, copy_with=partial(_copy_with, header, stored))


def _read_header(path: Path, file: BinaryIO) -> Header:
    """Reads up to the data, and fills in the lines that older versions of PCL leave out."""
    header: Header = {}
    for _ in range(_MAX_HEADER_LINES):
        keyword, *words = file.readline(1 << 16).decode("utf-8-sig", "replace").split() or ["#"]
        header[{"COLUMNS": "FIELDS"}.get(keyword, keyword)] = words
        if keyword == "DATA":
            break
    if not (header.get("DATA") and header.get("FIELDS") and {"POINTS", "WIDTH"} & set(header)):
        raise InputError(f"{path}: has no PCD header, with the lines FIELDS, POINTS and DATA.")
    width = len(header["FIELDS"])
    defaults = {"SIZE": ["4"] * width, "TYPE": ["F"] * width, "COUNT": ["1"] * width}
    defaults |= {"WIDTH": header.get("POINTS", []), "HEIGHT": ["1"], "VIEWPOINT": list("0001000")}
    header = defaults | header
    count = int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
    if int(header.setdefault("POINTS", [str(count)])[0]) != count:
        raise damaged(path, "Its number of POINTS is not its WIDTH times its HEIGHT.")
    header["VIEWPOINT"] = [str(float(word)) for word in header["VIEWPOINT"]]
    return header


def _read_columns(path: Path, file: BinaryIO, header: Header) -> dict[str, np.ndarray]:
    count, widths = int(header["POINTS"][0]), [int(width) for width in header["COUNT"]]
    if not 0 < sum(widths) <= _MAX_VALUES_PER_POINT:
        raise damaged(path, f"Its header promises {sum(widths):,} values for each point.")
    fields = zip(distinct(header["FIELDS"]), header["TYPE"], header["SIZE"], widths, strict=True)
    dtype = np.dtype(
        [
            (name, f"<{kind.lower()}{size}", () if width == 1 else (width,))
            for name, kind, size, width in fields
        ]
    )
    if not set(header["TYPE"]) <= set("FIU"):
        raise ValueError("a TYPE is not F, I or U")

    encoding = header["DATA"][0]
    if encoding == "ascii":
        check_claim(path, count, count * sum(widths))
        records = _parse_text(file, dtype, widths)
        if len(records) != count:
            raise damaged(path, f"Its header promises {count:,} points; it has {len(records):,}.")
        return columns_of(records)
    if encoding == "binary" or not count:
        check_claim(path, count, file.tell() + count * dtype.itemsize)
        return columns_of(read_records(file, dtype, count))
    if encoding != "binary_compressed":
        raise ValueError(f"its DATA is {encoding!r}")

    check_claim(path, count, count * dtype.itemsize / _BEST_COMPRESSION)
    compressed_size, size = _SIZES.unpack(file.read(_SIZES.size))
    check_claim(path, count, file.tell() + compressed_size)
    if size != count * dtype.itemsize:
        raise damaged(path, f"Its compressed data do not have the size of {count:,} points.")
    data = bytearray(lzf.decompress(file.read(compressed_size), size))
    # Compressed data hold one field after another, where the other encodings hold rows.
    return {
        name: np.frombuffer(data, field_type, count, count * offset)
        for name, (field_type, offset, *_) in (dtype.fields or {}).items()
    }


def _parse_text(file: BinaryIO, dtype: np.dtype, widths: list[int]) -> np.ndarray:
    names = dtype.names or ()
    places = zip(names, accumulate(widths, initial=0), strict=False)
    converters = {place: _color_bits for name, place in places if name in _PACKED_COLORS}
    parsed = np.dtype([(name, "<u4" if name in _PACKED_COLORS else dtype[name]) for name in names])
    return parse_records(file, parsed, converters).view(dtype)


def _color_bits(word: str) -> int:
    """PCL prints a packed colour as an integer, and once printed the float with the same bits."""
    value = float(word)
    if value.is_integer() and abs(value) < 1 << 32 and "e" not in word.lower():
        return int(value) % (1 << 32)
    return struct.unpack("<I", struct.pack("<f", value))[0]


def _copy_with(header: Header, stored: Columns, path: Path, added: Columns) -> None:
    added = {name: as_number_type(values) for name, values in flattened(added).items()}
    if "label" in added and added["label"].dtype.kind in "iu":
        added["label"] = added["label"].astype("<u4")  # PCL's point types read no other type.
    columns = extended(stored, added)
    # Text would have to round the floats, so it becomes binary.
    is_compressed = header["DATA"] == ["binary_compressed"] and header["POINTS"] != ["0"]
    lines = {
        "VERSION": ["0.7"],
        "FIELDS": [
            "_".join(name.split()) if name.strip(_PADDING) else _PADDING for name in columns
        ],
        "SIZE": [str(values.itemsize) for values in columns.values()],
        "TYPE": [values.dtype.kind.upper() for values in columns.values()],
        "COUNT": [str(math.prod(values.shape[1:])) for values in columns.values()],
        **{keyword: header[keyword] for keyword in ("WIDTH", "HEIGHT", "VIEWPOINT", "POINTS")},
        "DATA": ["binary_compressed" if is_compressed else "binary"],
    }
    with path.open("wb") as file:
        file.writelines(f"{key} {' '.join(words)}\n".encode() for key, words in lines.items())
        if is_compressed:
            data = b"".join(values.tobytes() for values in columns.values())
            compressed = lzf.compress(data, len(data) * 17 // 16 + 64)  # Noise grows a little.
            file.writelines([_SIZES.pack(len(compressed), len(data)), compressed])
        else:
            write_records(file, as_records(columns))
