"""OFF meshes, and the variants COFF and NOFF, whose vertices have colours and normals."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....errors import InputError
from ....files import reading
from ..columns import COLOR, NORMAL
from ..limits import damaged
from ..point_file import PointFile
from .polygons import triangulate

# ModelNet often has no space between the keyword and the counts.
_HEADER = re.compile(r"\s*(?P<variant>[STCN]*)OFF\s*(\d+)[ \t]+(\d+)[ \t]*(\d*)")


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    text = re.sub("#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    if not (header := _HEADER.match(text)):
        raise InputError(f"{path}: does not start with 'OFF' and the vertex and face counts.")
    vertex_count, face_count, edge_count = (int(count or 0) for count in header.groups()[1:])
    lines = [line for line in text[header.end() :].splitlines() if line.strip()]
    polygons = [_corners(line) for line in lines[vertex_count : vertex_count + face_count]]
    if len(lines) - vertex_count - face_count not in (0, edge_count) or [] in polygons:
        raise damaged(
            path,
            f"Its header promises {vertex_count:,} vertices and {face_count:,} faces, which its "
            f"{len(lines):,} rows do not match.",
        )

    table = np.loadtxt(lines[:vertex_count], ndmin=2) if vertex_count else np.zeros((0, 3))
    names = ["x", "y", "z"]
    names += NORMAL if "N" in header["variant"] else ()
    if "C" in header["variant"] and table.shape[1] >= len(names) + 3:  # Else it is a palette index.
        names += [*COLOR, *(["alpha"] if table.shape[1] - len(names) in (4, 6) else [])]
    faces = triangulate(polygons) if polygons else None
    return PointFile.of(path, dict(zip(names, table.T, strict=False)), faces)


def read_off(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (V, 3) vertices and (F, 3) triangles of the OFF file ``path``."""
    with reading(path, "an OFF mesh"):
        mesh = read(path, None)
    return mesh.xyz, np.zeros((0, 3), np.int64) if mesh.faces is None else mesh.faces


def _corners(line: str) -> list[int]:
    """Returns the vertex indices of a face, without its colour, or none if the line is cut off."""
    count, *words = line.split()
    return list(map(int, words[: int(count)])) if len(words) >= int(count) else []
