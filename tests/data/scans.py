"""Generated scans whose every surface is known."""

import laspy
import numpy as np


def box_room(seed=0, size=(4, 3, 2.8), density=150):
    """Points on the floor, ceiling and walls of a room, and on a table top."""
    rng, size = np.random.default_rng(seed), np.array(size, float)
    faces = []
    for axis in range(3):
        for side in (0, size[axis]):
            face = rng.random((int(density * size.prod() / size[axis]), 3)) * size
            face[:, axis] = side
            faces.append(face)
    faces.append(rng.random((2 * density, 3)) * [1.6, 1, 0] + [1, 1, 0.75])
    xyz = np.concatenate(faces)
    return xyz + rng.normal(0, 0.003, xyz.shape)


def colors(count, seed=0):
    return np.random.default_rng(seed).integers(20, 250, (count, 3)).astype(np.uint8)


def with_y_up(xyz):
    return xyz[:, [0, 2, 1]] * [1, 1, -1]


def landscape(seed=0, side=50, density=4, roof=(10, 40), slope=0.0):
    """Sloping ground with a flat roof 6 m above its highest corner, and which points are roof."""
    rng = np.random.default_rng(seed)
    xy = rng.random((int(density * side**2), 2)) * side
    on_roof = ((xy > roof[0]) & (xy < roof[1])).all(1)
    z = np.where(on_roof, slope * roof[1] + 6, slope * xy[:, 0]) + rng.normal(0, 0.02, len(xy))
    return np.column_stack([xy, z]), on_roof


def strays_below(xyz, share, seed=1, overhang=0):
    rng = np.random.default_rng(seed)
    low, high = xyz.min(0), xyz.max(0)
    corners = [*(low[:2] - overhang), low[2] - 20], [*(high[:2] + overhang), low[2] - 2]
    return rng.uniform(*corners, (max(1, int(share * len(xyz))), 3))


def write_las(path, xyz, version="1.2", **fields):
    """A LAS or LAZ file at a precision of 1 cm."""
    header = laspy.LasHeader(version=version, point_format=6 if version == "1.4" else 3)
    header.scales, header.offsets = [0.01] * 3, xyz.min(0).round() if len(xyz) else np.zeros(3)
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in fields.items():
        las[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def survey(seed=0, side=40):
    """A georeferenced landscape with an intensity and a LAS code for each point."""
    xyz, on_roof = landscape(seed, side, density=8, roof=(10, 20), slope=0.1)
    intensity = np.random.default_rng(seed).integers(1, 100, len(xyz))
    fields = {"intensity": intensity, "classification": np.where(on_roof, 6, 2)}
    return (xyz + np.array([600_000, 4_800_000, 100])).round(2), fields
