"""The ``numba`` back end: compiled on first use, cached on disk, and threaded."""

from . import scenes
from .gather import weighted_gather
from .mix import mix_rows
from .pooling import linear_segment_max, segment_max
from .sampling import sample, sample_from
from .scenes.maximum import gather_max
from .search import first_in_ball, search

__all__ = [
    "first_in_ball",
    "gather_max",
    "linear_segment_max",
    "mix_rows",
    "sample",
    "sample_from",
    "scenes",
    "search",
    "segment_max",
    "weighted_gather",
]
