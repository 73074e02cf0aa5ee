"""Reading point files, whole or in chunks, and writing them back with further columns."""

from .columns import field_name, make_way
from .point_file import PointFile
from .point_stream import PointStream
from .reading import is_point_file, open_points, point_files, read_points
from .writing import labelled_name, write_points, writer_for

__all__ = [
    "PointFile",
    "PointStream",
    "field_name",
    "is_point_file",
    "labelled_name",
    "make_way",
    "open_points",
    "point_files",
    "read_points",
    "write_points",
    "writer_for",
]
