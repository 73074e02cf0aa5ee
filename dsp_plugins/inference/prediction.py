"""What a predictor returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch

from ..data.sample import IGNORED
from .tiling import Scored


@dataclass(frozen=True)
class Prediction:
    """Labels and scores: a row for each point, in input order. A classifier's have no such axis.

    Args:
        labels: (N,) indices into ``class_names``. A point that is withheld, or whose position is
            not finite, has −1.
        scores: (N, classes) probabilities, which are zeros for such a point. It has no columns if
            the predictor was called with ``keep_scores=False``.
        class_names: The name of each class.
        confidence: (N,) the probability of each point's label. By default, the largest score.

    Example:
        >>> Prediction(np.array([1]), np.array([[0.25, 0.75]]), ("floor", "wall")).confidence
        array([0.75])
    """

    labels: np.ndarray
    scores: np.ndarray
    class_names: tuple[str, ...]
    confidence: np.ndarray = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.confidence is None:
            object.__setattr__(self, "confidence", self.scores.max(-1))

    @staticmethod
    def collect(
        parts: Iterable[Scored], count: int, class_names: tuple[str, ...], keep_scores: bool
    ) -> "Prediction":
        """Joins parts of ``count`` points. Points that are in no part stay unlabelled."""
        labels = np.full(count, IGNORED, np.int64 if keep_scores else np.int16)
        confidence = np.zeros(count, np.float32)
        scores = np.zeros((count, len(class_names) * keep_scores), np.float32)
        for rows, part in parts:
            confidence[rows], labels[rows] = (values.numpy() for values in part.max(1))
            if keep_scores:
                torch.from_numpy(scores).index_copy_(0, torch.from_numpy(rows).long(), part)
        return Prediction(labels, scores, class_names, confidence)
