"""The ``numba`` back end: compiled on first use, cached on disk, and threaded."""

from .gather import weighted_gather
from .mix import mix_rows
from .pooling import linear_segment_max, segment_max
from .sampling import sample
from .search import search

__all__ = ["linear_segment_max", "mix_rows", "sample", "search", "segment_max", "weighted_gather"]
