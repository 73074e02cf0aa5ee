"""The unit of a LAS file, from its coordinate reference system (CRS), through pyproj."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .....errors import InputError
from ...positions import UnitLengths, in_degrees
from .header import Header

_USER = b"LASF_Projection"
_WKT, _GEO_KEYS, _GEO_DOUBLES = (_USER, 2112), (_USER, 34735), (_USER, 34736)
_WKT_BIT = 16  # The header sets it if the WKT overrides any GeoTIFF keys.

# GeoTIFF's keys, and the values of the first of them.
_MODEL, _GEOGRAPHIC_MODEL, _GEOCENTRIC_MODEL = 1024, 2, 3
_GEODETIC_CRS, _PROJECTED_CRS, _VERTICAL_CRS = 2048, 3072, 4096
_HORIZONTAL_UNIT, _HORIZONTAL_UNIT_LENGTH, _VERTICAL_UNIT = 3076, 3077, 4099

_WKT_LENGTH = re.compile(r'UNIT\["[^"]*(?:met|foot|feet)[^"]*",\s*(\d+\.?\d*)', re.IGNORECASE)

_Lengths = tuple[float | None, float | None]  # Of the horizontal and the vertical unit, in metres.


def metres_per_unit(path: Path, header: Header) -> UnitLengths | None:
    """Returns the length of the unit along x, y and z, or ``None`` if no CRS gives it.

    Heights have the horizontal unit unless the CRS gives them their own.

    Raises:
        InputError: If the coordinates are angles, or are measured from the Earth's centre.
    """
    found = [_from_wkt(path, data) for data in header.data(_WKT)[:1]]
    if not (header.fields["encoding"] & _WKT_BIT and found and found[0][0]):
        found += [_from_keys(path, _geo_keys(header, data)) for data in header.data(_GEO_KEYS)[:1]]
    horizontal, vertical = (
        next((lengths[axis] for lengths in found if 0 < (lengths[axis] or 0) < math.inf), None)
        for axis in (0, 1)
    )
    horizontal = horizontal or vertical
    return (horizontal, horizontal, vertical or horizontal) if horizontal else None


def _from_wkt(path: Path, data: bytes) -> _Lengths:
    wkt = data.partition(b"\0")[0].decode(errors="replace").strip()
    if crs := _parse(wkt):
        return _from_crs(path, crs)
    # Some tools write incomplete WKT, which PROJ rejects although its units are plain to see.
    if wkt.startswith("GEOG"):
        raise in_degrees(path)
    horizontal, vertical = (_WKT_LENGTH.findall(part) for part in wkt.partition("VERT")[::2])
    return float(horizontal[-1]) if horizontal else None, float(vertical[-1]) if vertical else None


def _from_keys(path: Path, keys: dict[int, float]) -> _Lengths:
    """A key that names a unit overrides the unit that the code of the CRS implies."""
    horizontal, vertical = _from_code(path, keys.get(_PROJECTED_CRS))
    if keys.get(_MODEL) == _GEOCENTRIC_MODEL:
        raise _geocentric(path)
    is_projected = horizontal or {_PROJECTED_CRS, _HORIZONTAL_UNIT} & set(keys)
    if keys.get(_MODEL) == _GEOGRAPHIC_MODEL or not (is_projected or keys.get(_MODEL)):
        horizontal = horizontal or _from_code(path, keys.get(_GEODETIC_CRS))[0]
        if keys.get(_MODEL) and not horizontal:
            raise in_degrees(path)
    stated = _unit_length(keys.get(_HORIZONTAL_UNIT)) or keys.get(_HORIZONTAL_UNIT_LENGTH)
    vertical = _from_code(path, keys.get(_VERTICAL_CRS), heights_only=True)[1] or vertical
    return stated or horizontal, _unit_length(keys.get(_VERTICAL_UNIT)) or vertical


def _from_code(path: Path, code: float | None, heights_only: bool = False) -> _Lengths:
    crs = _parse(f"EPSG:{code}") if code else None
    if crs is None or (heights_only and not crs.is_vertical):
        return None, None
    return _from_crs(path, crs)


def _from_crs(path: Path, crs: Any) -> _Lengths:
    if crs.is_geographic:
        raise in_degrees(path)
    if crs.is_geocentric:
        raise _geocentric(path)
    lengths = {
        axis.direction in ("up", "down"): axis.unit_conversion_factor for axis in crs.axis_info
    }
    return lengths.get(False), lengths.get(True)


def _parse(text: str) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    with suppress(CRSError):
        return CRS.from_user_input(text) if text.startswith("EPSG:") else CRS.from_wkt(text)
    return None


def _unit_length(code: float | None) -> float | None:
    from pyproj.database import get_units_map

    units = get_units_map("EPSG", "linear", allow_deprecated=True).values() if code else ()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)


def _geo_keys(header: Header, data: bytes) -> dict[int, float]:
    """Returns each key's value, which is in the key itself or in a record of doubles."""
    doubles = b"".join(header.data(_GEO_DOUBLES)[:1])
    numbers = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    entries = np.frombuffer(data, ("<u2", 4), len(data) // 8)[1:].tolist()
    return {
        key: numbers[value] if location else value
        for key, location, _, value in entries
        if not location or (location == _GEO_DOUBLES[1] and value < len(numbers))
    }


def _geocentric(path: Path) -> InputError:
    return InputError(
        f"{path}: has geocentric coordinates, in which no axis points up. Project it to a "
        "coordinate system in metres, for instance with PDAL's filters.reprojection."
    )
