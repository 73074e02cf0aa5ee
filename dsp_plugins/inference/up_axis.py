"""Classifying a shape whose file does not say whether z or y points up."""

from collections.abc import Callable

import torch
from torch import Tensor

# A box on its side is another box, so some shapes are in doubt. These odds leave them with z up.
_ODDS = torch.tensor([[3.0], [1.0]])
# An axis is not tried if the finder thinks the other one this many times likelier.
_DECISIVE_RATIO = 20


def scores_either_way_up(finder_scores: Tensor, scores_with: Callable[[str], Tensor]) -> Tensor:
    """Classifies a shape with the up axis on whose class a classifier and its finder agree best.

    The finder then also has half a vote on the class, as the weaker of the two networks.

    Args:
        finder_scores: (2 · C,) scores of the shape as it is: each class with z up, then with y up.
        scores_with: Given an axis, the classifier's (C,) scores of the shape with that axis up.

    Returns:
        (C,) scores that add up to 1.
    """
    beliefs = _ODDS * finder_scores.view(2, -1)
    candidates = [
        (belief, scores_with(axis))
        for axis, belief in zip("zy", beliefs, strict=True)
        if _DECISIVE_RATIO * belief.max() >= beliefs.max()
    ]
    belief, scores = max(candidates, key=lambda pair: float(torch.dot(*pair)))
    votes = scores * belief.sqrt()
    return votes / votes.sum()
