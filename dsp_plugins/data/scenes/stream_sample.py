"""A sample of a file that may be too large to read twice."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..io import PointStream
from .point_store import box_around
from .profile import random_rows
from .scene import usable_rows

SAMPLE_SIZE = 16_384
_STRETCHES, _STRETCH_POINTS = 8, 250_000


class ScanSample(NamedTuple):
    """Some usable points of a scan, and the number of points that they are a random share of."""

    xyz: np.ndarray
    fields: dict[str, np.ndarray]
    total: int


def sample_of_stream(stream: PointStream, names: Collection[str]) -> ScanSample:
    """Samples a few stretches that are spread through the file. A small file is all sampled."""
    spaced = max(_STRETCH_POINTS, -(-stream.count // _STRETCHES))
    parts, count = [], 0
    for start in range(0, stream.count, spaced):
        xyz, fields = stream.rows(
            slice(start, min(start + _STRETCH_POINTS, stream.count)), [*names, "withheld"]
        )
        usable = np.flatnonzero(usable_rows(xyz, fields))
        share = len(xyz) / min(stream.count, _STRETCHES * _STRETCH_POINTS)
        rows = usable[random_rows(len(usable), int(np.ceil(share * SAMPLE_SIZE)))]
        parts.append(
            {"xyz": xyz[rows]} | {name: fields[name][rows] for name in names if name in fields}
        )
        count += len(usable)
    if not count:
        return ScanSample(np.zeros((0, 3)), {}, 0)
    fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    xyz = fields.pop("xyz")
    # In a file of random order, each stretch is thinly spread over the whole scan.
    areas = [np.ptp(box_around(part["xyz"]), axis=0).prod() for part in parts if len(part["xyz"])]
    is_spread = min(areas) > 0.9 * np.ptp(box_around(xyz), axis=0).prod()
    return ScanSample(
        xyz, fields, stream.count if is_spread and spaced > _STRETCH_POINTS else count
    )
