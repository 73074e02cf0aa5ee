"""Reading point files, and writing them back with further columns."""

from .columns import field_name, make_way
from .formats import labelled_name, point_files, read_points, writer_for
from .point_file import PointFile

__all__ = [
    "PointFile",
    "field_name",
    "labelled_name",
    "make_way",
    "point_files",
    "read_points",
    "writer_for",
]
