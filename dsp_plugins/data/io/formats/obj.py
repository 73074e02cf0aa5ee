"""Wavefront OBJ meshes: the vertices in the file's order, their colours, and the faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....errors import InputError
from ..columns import COLOR
from ..point_file import PointFile
from .polygons import triangulate


def read(path: Path, names: Sequence[str] | None) -> PointFile:
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ")
    vertices: list[list[str]] = []
    polygons = []
    for line in text.splitlines():
        keyword, *words = line.partition("#")[0].split() or [""]
        if keyword == "v":
            vertices.append(words)
        elif keyword == "f":
            # An index counts from 1, or backwards from the latest vertex if it is negative.
            indices = (int(word.partition("/")[0]) for word in words)
            polygons.append([n + len(vertices) if n < 0 else n - 1 for n in indices])
    if not vertices:
        raise InputError(f"{path}: has no vertices, whose lines start with 'v'.")

    has_color = any(len(words) >= 6 for words in vertices)
    columns = ("x", "y", "z", *(COLOR if has_color else ()))
    # A vertex of an object without colours gets NaN for them.
    rows = [words[:6] if len(words) >= 6 else [*words[:3], *["nan"] * 3] for words in vertices]
    if any(len(row) != 6 for row in rows):
        raise ValueError("a vertex has fewer than three coordinates")
    table = np.array(rows, np.float64)
    faces = triangulate(polygons) if polygons else None
    return PointFile.of(path, dict(zip(columns, table.T, strict=False)), faces)
