"""Augmentation. A transform returns a new sample, and draws from torch's random generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from .sample import Sample

__all__ = [
    "DropColor",
    "DropPoints",
    "FlipPoints",
    "JitterPoints",
    "ScalePoints",
    "ShiftPoints",
    "ShufflePoints",
    "TurnPoints",
]

Transform = Callable[[Sample], Sample]


@dataclass(frozen=True)
class DropPoints:
    """Overwrites a random share of the points, up to ``max_rate``, with the first one."""

    max_rate: float = 0.875

    def __call__(self, sample: Sample) -> Sample:
        kept = torch.rand(len(sample.pos)) >= _uniform(0, self.max_rate)
        return sample.take(torch.arange(len(sample.pos)) * kept)


@dataclass(frozen=True)
class ShufflePoints:
    """Puts the points in a random order."""

    def __call__(self, sample: Sample) -> Sample:
        return sample.drawn(len(sample.pos))


@dataclass(frozen=True)
class ScalePoints:
    """Scales by a random factor, or by one for each axis."""

    low: float
    high: float
    per_axis: bool = False

    def __call__(self, sample: Sample) -> Sample:
        scale = _uniform(self.low, self.high, 3 if self.per_axis else 1).expand(3)
        return _map_linearly(sample, scale.diag())


@dataclass(frozen=True)
class ShiftPoints:
    """Moves the whole cloud by up to ``limit`` along each axis."""

    limit: float

    def __call__(self, sample: Sample) -> Sample:
        return replace(sample, pos=sample.pos + _uniform(-self.limit, self.limit, 3))


@dataclass(frozen=True)
class TurnPoints:
    """Rotates about the z axis, by any angle."""

    def __call__(self, sample: Sample) -> Sample:
        angle = float(_uniform(0, 2 * math.pi))
        cos, sin = math.cos(angle), math.sin(angle)
        return _map_linearly(sample, torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]))


@dataclass(frozen=True)
class FlipPoints:
    """Sometimes draws one of the eight ways to mirror x and y and to turn by right angles about z.

    Unlike :class:`TurnPoints`, it keeps walls and edges along the axes.
    """

    probability: float = 1.0

    def __call__(self, sample: Sample) -> Sample:
        if _uniform(0, 1) >= self.probability:
            return sample
        matrix = torch.eye(3)
        matrix[:2] = matrix[torch.randperm(2)] * (2 * torch.randint(2, (2, 1)) - 1)
        return _map_linearly(sample, matrix)


@dataclass(frozen=True)
class JitterPoints:
    """Adds normal noise to each position, cut off at five standard deviations."""

    sigma: float = 0.01

    def __call__(self, sample: Sample) -> Sample:
        noise = torch.randn_like(sample.pos).clamp(-5, 5)
        return replace(sample, pos=sample.pos + self.sigma * noise)


@dataclass(frozen=True)
class DropColor:
    """Turns a whole sample black, so that a network does not lean on colour alone."""

    probability: float = 0.2

    @property
    def dropped_features(self) -> tuple[str, ...]:
        """What a network that is trained with this transform can do without."""
        return ("color",) if self.probability > 0 else ()

    def __call__(self, sample: Sample) -> Sample:
        color = sample.columns("color")
        if color is None or _uniform(0, 1) >= self.probability:
            return sample
        x = sample.x.clone()
        x[:, color] = 0
        return replace(sample, x=x)


def _uniform(low: float, high: float, count: int = 1) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def _map_linearly(sample: Sample, matrix: Tensor) -> Sample:
    """Maps the positions, and turns any normals to stay normal to the surface."""
    x = sample.x
    if normal := sample.columns("normal"):
        x = x.clone()
        x[:, normal] = F.normalize(x[:, normal] @ matrix.inverse().T)
    return replace(sample, pos=sample.pos @ matrix, x=x)
