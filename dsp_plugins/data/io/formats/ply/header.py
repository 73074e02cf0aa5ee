"""The header of a PLY file, which declares its elements and their properties."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from .....errors import InputError
from ...columns import distinct
from ...positions import UnitLengths

TYPE_NAMES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort",
    "i4": "int", "u4": "uint", "f4": "float", "f8": "double",
}  # fmt: skip
UNIT_COMMENT = "comment metres_per_unit"  # Three numbers follow it.

_TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}
_TYPE_CODES |= {np.dtype(code).name: code for code in [*TYPE_NAMES, "i8", "u8", "f2"]}
_BYTE_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
_MAX_HEADER_LINES = 10_000


class Property(NamedTuple):
    """A column of an element. A list has a ``length_type``, and ``line`` indexes the header."""

    name: str
    dtype: np.dtype
    length_type: np.dtype | None
    line: int


@dataclass
class Element:
    """A table of the file, such as its vertices or its faces."""

    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(column.length_type is not None for column in self.properties)


@dataclass
class Header:
    """The header's lines as they are in the file, and what they declare."""

    lines: list[bytes]
    encoding: str = ""
    elements: list[Element] = field(default_factory=list)
    metres_per_unit: UnitLengths | None = None

    @property
    def is_text(self) -> bool:
        return self.encoding == "ascii"

    @property
    def byte_order(self) -> str:
        return _BYTE_ORDERS[self.encoding]


def read_header(path: Path, file: BinaryIO) -> Header:
    """Reads the header, and leaves ``file`` at the first element."""
    header = Header(_header_lines(path, file))
    for number, line in enumerate(header.lines):
        match line.decode(errors="replace").split():
            case ["format", encoding, *_] if encoding.lower() in _BYTE_ORDERS:
                header.encoding = encoding.lower()
            case ["element", name, count] if count.isdecimal() and header.encoding:
                header.elements.append(Element(name, int(count)))
            case ["property", "list", length, kind, *words] if header.elements and words:
                column = Property(
                    " ".join(words), _type(header, kind), _type(header, length), number
                )
                header.elements[-1].properties.append(column)
            case ["property", kind, *words] if header.elements and words:
                column = Property(" ".join(words), _type(header, kind), None, number)
                header.elements[-1].properties.append(column)
            case ["comment", "metres_per_unit", x, y, z]:
                header.metres_per_unit = float(x), float(y), float(z)
            case ["format" | "element" | "property", *_]:
                raise ValueError(f"line {number + 1} of its header is {line.strip()[:80]!r}")
    if not all(0 < length < math.inf for length in header.metres_per_unit or ()):
        raise ValueError("its unit is not a length")
    for element in header.elements:
        names = distinct(column.name for column in element.properties)
        element.properties = [
            column._replace(name=name)
            for column, name in zip(element.properties, names, strict=True)
        ]
    return header


def _header_lines(path: Path, file: BinaryIO) -> list[bytes]:
    lines = [file.readline(1 << 16)]
    while b"ply" in lines[0].lower() and lines[-1] and len(lines) < _MAX_HEADER_LINES:
        lines.append(file.readline(1 << 16))
        if lines[-1].strip() == b"end_header":
            return lines
    raise InputError(f"{path}: has no PLY header, from 'ply' to 'end_header'.")


def _type(header: Header, name: str) -> np.dtype:
    if name not in _TYPE_CODES:
        raise ValueError(f"its header has the unknown type {name!r}")
    return np.dtype(header.byte_order + _TYPE_CODES[name])
