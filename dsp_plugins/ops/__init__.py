"""Geometry without parameters, on packed batches of clouds that may differ in size."""

from .encoding import encoding_width, high_frequency_encoding
from .gather import mix_rows, weighted_gather
from .geometry import Geometry
from .grid import GridCells, grid_subsample
from .interpolation import interpolate
from .layout import Layout, dense_runs, join_runs
from .neighbour_max import gather_max
from .neighbours import Edges, Neighbours, ball_query, knn
from .pooling import linear_segment_max, segment_max
from .sampling import farthest_point_sample
from .voxels import VoxelGrid, voxel_grid

__all__ = [
    "Edges",
    "Geometry",
    "GridCells",
    "Layout",
    "Neighbours",
    "VoxelGrid",
    "ball_query",
    "dense_runs",
    "encoding_width",
    "farthest_point_sample",
    "gather_max",
    "grid_subsample",
    "high_frequency_encoding",
    "interpolate",
    "join_runs",
    "knn",
    "linear_segment_max",
    "mix_rows",
    "segment_max",
    "voxel_grid",
    "weighted_gather",
]
