"""LAS and LAZ, through laspy."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...files import reading
from .columns import Columns, make_way
from .limits import check_claim
from .point_file import PointFile

_BLOCK = 1 << 20
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}  # By EPSG's code for the unit.
_MODEL_KEY, _GEOGRAPHIC, _UNIT_KEY, _HEIGHT_UNIT_KEY = 1024, 2, 3076, 4099  # GeoTIFF's.
_WKT_LENGTH = re.compile(r'UNIT\["[^"]*(?:met|foot|feet)[^"]*",\s*([\d.]+)', re.IGNORECASE)


def read_las(path: Path, names: Sequence[str] | None) -> PointFile:
    import laspy

    with reading(path, "a LAS or LAZ file"), laspy.open(path) as reader:
        header = reader.header
        size = 0 if header.are_points_compressed else header.point_format.size
        check_claim(
            path, header.point_count, header.offset_to_point_data + size * header.point_count
        )
        # In blocks, since a compressed file's count cannot be checked in advance.
        blocks = [block.array for block in reader.chunk_iterator(_BLOCK)]
        array = np.concatenate(blocks or [np.zeros(0, header.point_format.dtype())])
        del blocks
        las = laspy.LasData(header, laspy.PackedPointRecord(array, header.point_format))
    xyz = np.stack([np.asarray(las[axis]) for axis in "xyz"], 1)
    columns = dict(zip("xyz", xyz.T, strict=True))
    columns |= {name: np.asarray(las[name]) for name in list(las.point_format.dimension_names)[3:]}
    metres = _metres_per_unit(path, [*header.vlrs, *(header.evlrs or ())])
    states_unit = any(record.user_id == "LASF_Projection" for record in header.vlrs)
    return PointFile(path, xyz * metres, columns, None, partial(_copy_with, las), states_unit)


def _metres_per_unit(path: Path, records: Sequence[Any]) -> list[float]:
    """Along x, y and z, as the CRS says. Without one, the unit is taken to be the metre."""
    keys = {key.id: key.value_offset for r in records for key in getattr(r, "geo_keys", ())}
    wkt = "".join(getattr(record, "string", "") for record in records)
    if keys.get(_MODEL_KEY) == _GEOGRAPHIC or (
        re.search("GEOG(CS|CRS)", wkt) and "PROJ" not in wkt
    ):
        raise InputError(f"{path}: is in degrees of longitude and latitude. Project it to metres.")
    flat, upright = (_WKT_LENGTH.findall(part) for part in wkt.partition("VERT")[::2])
    across = float(flat[-1]) if flat else _METRES.get(keys.get(_UNIT_KEY, 0), 1.0)
    height = float(upright[-1]) if upright else _METRES.get(keys.get(_HEIGHT_UNIT_KEY, 0), across)
    return [across, across, height]


def _copy_with(las: Any, path: Path, added: Columns) -> None:
    import laspy

    header, source = las.header.copy(), las.points.array
    standard = set(header.point_format.standard_dimension_names) & set(added)
    added = {**added, **{f"{name}_original": np.asarray(las[name]) for name in standard}}
    extra = {name: values for name, values in added.items() if name not in standard}
    renamed = make_way(list(header.point_format.extra_dimension_names), added)
    header.point_format.dimensions = [
        dimension._replace(name=renamed.get(dimension.name, dimension.name))
        for dimension in header.point_format.dimensions
    ]
    header.add_extra_dims([laspy.ExtraBytesParams(name, v.dtype) for name, v in extra.items()])
    out = laspy.LasData(header, laspy.PackedPointRecord.zeros(len(source), header.point_format))
    for name in source.dtype.names:
        out.points.array[renamed.get(name, name)] = source[name]
    for name, values in added.items():
        out[name] = values
    out.write(path)
