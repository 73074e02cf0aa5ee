"""Which columns hold the positions, and what their unit is."""

import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from ...errors import InputError
from .columns import Columns, field_name

UnitLengths = tuple[float, float, float]  # The length of the file's unit along x, y and z, in m.

_ANGLE_NAMES = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_AXIS_NAMES = (  # In order of preference.
    ("x", "easting", "east", "e", *_ANGLE_NAMES[0]),
    ("y", "northing", "north", "n", *_ANGLE_NAMES[1]),
    ("z", "elevation", "elev", "height", "altitude", "alt", "h", "level", "rl"),
)
_UNITS = {  # The first name of each unit is the one that is written.
    **dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0),
    **dict.fromkeys(["ft", "foot", "feet"], 0.3048),
    **dict.fromkeys(["ftus", "usft"], 1200 / 3937),
    **dict.fromkeys(["inch", "inches"], 0.0254),
    "cm": 0.01,
    "mm": 0.001,
}
_FILLER_WORDS = {"point", "pos", "position", "coord", "coordinate", "deg", *_UNITS}

# A degree is about 100 km, so a scan in degrees looks like a needle. This ratio of its height
# to its width is reached by terrain that rises 2 m per kilometre.
_NEEDLE_RATIO = 200
_SAMPLE_SIZE = 10_000


def position_columns(names: Collection[str]) -> list[str]:
    """Returns the names that stand for x, y and z, or an empty list if one is missing.

    Example:
        >>> position_columns(["Id", "Northing", "Easting", "Height (m)"])
        ['Easting', 'Northing', 'Height (m)']
    """
    by_axis_name = {_axis_name(name): name for name in reversed(list(names))}
    by_axis_name |= {field_name(name): name for name in reversed(list(names))}
    found = [[by_axis_name[name] for name in axis if name in by_axis_name] for axis in _AXIS_NAMES]
    return [candidates[0] for candidates in found] if all(found) else []


def positions(columns: Columns, metres_per_unit: UnitLengths | None) -> np.ndarray:
    """Returns the (N, 3) float64 positions, in metres if the unit is known."""
    with np.errstate(all="ignore"):
        xyz = np.stack([columns[name] for name in position_columns(columns)], 1, dtype=np.float64)
        if metres_per_unit not in (None, (1, 1, 1)):
            xyz *= metres_per_unit
    return xyz


def unit_in_names(names: Iterable[str]) -> UnitLengths | None:
    """Returns the unit that the names of x, y and z end in, as in ``Easting (ft)``."""
    x, y, z = (_UNITS.get(_words(name)[-1]) for name in names)
    return (x, y, z or x) if x and y else None


def names_with_unit(path: Path, metres_per_unit: UnitLengths | None) -> list[str]:
    """Returns the names of x, y and z for the output ``path``, which has no place for a unit."""
    if metres_per_unit is None or metres_per_unit == (1, 1, 1):
        return ["x", "y", "z"]
    names = []
    for axis, length in zip("xyz", metres_per_unit, strict=True):
        units = [unit for unit, metres in _UNITS.items() if math.isclose(metres, length)]
        if not units:
            raise InputError(f"{path}: cannot record a unit of {length:g} m. Write a .ply file.")
        names.append(f"{axis}[{units[0]}]")
    return names


def in_degrees(path: Path) -> InputError:
    """Returns the error for a file whose x and y are angles."""
    return InputError(
        f"{path}: is in degrees of longitude and latitude. Project it to a coordinate system "
        "in metres, for instance with PDAL's filters.reprojection."
    )


def refuse_degrees(path: Path, names: Collection[str], xyz: np.ndarray) -> None:
    """Refuses longitude and latitude, which show in the names of the columns or in the values."""
    if _axis_name(position_columns(names)[0]) in _ANGLE_NAMES[0]:
        raise in_degrees(path)
    sample = xyz[:: max(1, len(xyz) // _SAMPLE_SIZE)]
    sample = sample[np.isfinite(sample).all(1)]
    if not len(sample):
        return
    low, high = np.quantile(sample, [0.02, 0.98], axis=0)
    *widths, height = high - low
    nearer, farther = sorted(np.abs(high[:2]))
    on_the_globe = nearer <= 90 and 10 * max(widths) < farther <= 360
    if on_the_globe and min(widths) > 0 and height > _NEEDLE_RATIO * max(widths):
        raise in_degrees(path)


def _axis_name(column: str) -> str:
    return " ".join(word for word in _words(field_name(column)) if word not in _FILLER_WORDS)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower()) or [""]
