"""PCL's PCD, through pypcd4."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ...files import reading
from .columns import Columns, as_records, columns_of, extended, make_way
from .limits import check_claim
from .point_file import PointFile

_HEADER_BYTES = 1 << 16
_PADDING = "#"  # pypcd4 starts the names of padding fields with it.
_BEST_COMPRESSION = 100  # LZF never reaches it.


def read_pcd(path: Path, names: Sequence[str] | None) -> PointFile:
    from pypcd4 import Encoding, MetaData, PointCloud

    with reading(path, "a PCD file"), path.open("rb") as file:
        before, mark, after = file.read(_HEADER_BYTES).partition(b"\nDATA")
        meta = MetaData.parse_header(
            (before + mark + after.partition(b"\n")[0]).decode().splitlines()
        )
        size = meta.build_dtype().itemsize
        least = {Encoding.ASCII: 6, Encoding.BINARY: size}.get(meta.data, size / _BEST_COMPRESSION)
        check_claim(path, meta.points, least * meta.points)
        file.seek(0)
        source: Any = file
        if meta.data == Encoding.ASCII:  # pypcd4 takes exactly one space between values.
            source = BytesIO(b"\n".join(b" ".join(row.split()) for row in file))
        cloud = PointCloud.from_fileobj(source)
    stored = columns_of(np.atleast_1d(cloud.pc_data))
    if len(np.atleast_1d(cloud.pc_data)) != meta.points:
        check_claim(path, meta.points, np.inf)

    columns = {name: values for name, values in stored.items() if not name.startswith(_PADDING)}
    for name in {"rgb", "rgba"} & set(columns):
        packed = columns.pop(name)
        if meta.data == Encoding.ASCII and not (packed % 1).any():  # The integer, not its bits.
            packed = packed.astype(np.uint32)
            stored[name] = packed.view(stored[name].dtype)
        columns |= dict(zip(("red", "green", "blue"), PointCloud.decode_rgb(packed).T, strict=True))
    return PointFile.of(path, columns, copy_with=partial(_copy_with, cloud.metadata, stored))


def _copy_with(meta: Any, stored: Columns, path: Path, added: Columns) -> None:
    from pypcd4 import Encoding, PointCloud

    renamed = make_way(meta.fields, added)
    wider = meta.derive(
        fields=(*(renamed.get(name, name) for name in meta.fields), *added),
        size=(*meta.size, *(values.itemsize for values in added.values())),
        type=(*meta.type, *(values.dtype.kind.upper() for values in added.values())),
        count=(*meta.count, *[1] * len(added)),
    )
    # pypcd4's text keeps ten decimals, which would change small values and packed colours.
    encoding = Encoding.BINARY if meta.data == Encoding.ASCII else meta.data
    PointCloud(wider, as_records(extended(stored, added))).save(path, encoding)
