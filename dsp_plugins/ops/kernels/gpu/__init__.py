"""The ``triton`` back end. Its kernels compile on first use, so installing needs no compiler."""

from .. import portable_scenes as scenes
from ..portable import first_in_ball, linear_segment_max, mix_rows, segment_max, weighted_gather
from .maximum import gather_max
from .neighbours import search
from .sampling import sample, sample_from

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
