"""OFF and OBJ meshes, through trimesh."""

import re
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import reading
from .point_file import PointFile


def read_mesh(path: Path, names: Sequence[str] | None) -> PointFile:
    vertices, faces = read_off(path) if path.suffix.lower() == ".off" else _read_obj(path)
    columns = dict(zip(("x", "y", "z", "red", "green", "blue"), vertices.T, strict=False))
    return PointFile.of(path, columns, faces if len(faces) else None)


def _read_obj(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The vertices in the file's order, with any colours, and the triangles."""
    from trimesh.exchange.obj import load_obj

    with reading(path, "an OBJ mesh"):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        # Given textures, normals or groups, trimesh would split and reorder the vertices.
        kept = (line.strip() for line in lines if line.split(None, 1)[:1] in (["v"], ["f"]))
        text = re.sub(r"/\S*", "", "\n".join(kept))
        loaded = load_obj(StringIO(text), maintain_order=True, skip_materials=True)
        mesh: dict = next(iter(loaded["geometry"].values()), {}) if "geometry" in loaded else loaded
    columns = [mesh[key] for key in ("vertices", "vertex_colors") if mesh.get(key) is not None]
    return np.hstack(columns or [np.zeros((0, 3))]), _triangles(mesh.get("faces", ()))


def _triangles(faces: Sequence) -> np.ndarray:
    from trimesh.geometry import triangulate_quads

    return np.asarray(triangulate_quads(faces), np.int64).reshape(-1, 3)


def read_off(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The (V, 3) vertices and (F, 3) triangles of an OFF file."""
    from trimesh.exchange.off import load_off  # Slow to import, and rarely needed.

    with reading(path, "an OFF mesh"):
        text = re.sub("#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
        _check_off_is_whole(path, text)
        mesh = load_off(StringIO(text))
    return mesh["vertices"], _triangles(mesh["faces"])


def _check_off_is_whole(path: Path, text: str) -> None:
    """trimesh would take a file that is cut off among its faces for a smaller mesh."""
    _, magic, body = text.partition("OFF")  # ModelNet often glues the counts to it.
    lines = [line for line in body.splitlines() if line.strip()]
    if not magic or not lines:
        raise InputError(f"{path}: does not start with 'OFF' and the vertex and face counts.")
    vertices, faces = map(int, lines[0].split()[:2])
    last = lines[vertices + faces].split() if vertices + faces < len(lines) else []
    if not last or (faces and len(last) <= int(last[0])):
        raise InputError(
            f"{path}: is cut off. Its header promises {vertices} vertices and {faces} faces, "
            f"but it ends after {len(lines) - 1} rows. Get the file again."
        )
