"""The probabilities of a scene's points, by the method that suits its network."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..data import Scene
from .tiling import Logits, Progress, Scored, score_windows


def score_in_parts(
    logits_of: Logits,
    scene: Scene,
    device: torch.device,
    *,
    overlap: bool = True,
    progress: Progress = iter,
) -> Iterator[Scored]:
    """Yields each row of the scene once, with its probabilities."""
    return score_windows(logits_of, scene, device, overlap=overlap, progress=progress)


def score_scene(
    logits_of: Logits, scene: Scene, num_classes: int, device: torch.device, *, overlap: bool = True
) -> Tensor:
    """The (N, classes) probabilities of every point, on the CPU."""
    scores = torch.empty(len(scene), num_classes, device="cpu")
    for rows, part in score_in_parts(logits_of, scene, device, overlap=overlap):
        scores[rows] = part
    return scores
