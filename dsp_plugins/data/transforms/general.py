"""Transforms for any cloud."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ..sample import Sample

Transform = Callable[[Sample], Sample]


@dataclass(frozen=True)
class DropPoints:
    """Overwrites a random share of the points with the first one.

    Args:
        max_rate: The largest share (default: 0.875).

    Example:
        >>> DropPoints()(Sample.of(torch.rand(100, 3))).pos.shape
        torch.Size([100, 3])
    """

    max_rate: float = 0.875

    def __call__(self, sample: Sample) -> Sample:
        kept = torch.rand(len(sample.pos)) >= uniform(0, self.max_rate)
        return sample.take(torch.arange(len(sample.pos)) * kept)


@dataclass(frozen=True)
class ShufflePoints:
    """Puts the points in a random order.

    Example:
        >>> sorted(ShufflePoints()(Sample.of(torch.eye(3))).pos[:, 0].tolist())
        [0.0, 0.0, 1.0]
    """

    def __call__(self, sample: Sample) -> Sample:
        return sample.drawn(len(sample.pos))


@dataclass(frozen=True)
class ScalePoints:
    """Scales the positions by a random factor.

    Args:
        low: The least factor.
        high: The greatest factor.
        per_axis: Whether each axis has a factor of its own (default: False).

    Example:
        >>> ScalePoints(2, 2)(Sample.of(torch.ones(1, 3))).pos
        tensor([[2., 2., 2.]])
    """

    low: float
    high: float
    per_axis: bool = False

    def __call__(self, sample: Sample) -> Sample:
        scale = uniform(self.low, self.high, 3 if self.per_axis else 1).expand(3)
        return map_linearly(sample, scale.diag())


@dataclass(frozen=True)
class ShiftPoints:
    """Moves the whole cloud by a random vector.

    Args:
        limit: The largest shift along each axis.

    Example:
        >>> bool(ShiftPoints(0.1)(Sample.of(torch.zeros(1, 3))).pos.abs().max() <= 0.1)
        True
    """

    limit: float

    def __call__(self, sample: Sample) -> Sample:
        return replace(sample, pos=sample.pos + uniform(-self.limit, self.limit, 3))


@dataclass(frozen=True)
class TurnPoints:
    """Rotates about the z axis, by any angle.

    Example:
        >>> TurnPoints()(Sample.of(torch.ones(1, 3))).pos[:, 2]
        tensor([1.])
    """

    def __call__(self, sample: Sample) -> Sample:
        angle = float(uniform(0, 2 * math.pi))
        cos, sin = math.cos(angle), math.sin(angle)
        return map_linearly(sample, torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]))


@dataclass(frozen=True)
class FlipPoints:
    """Draws one of the eight ways to mirror x and y and to turn by right angles about z.

    Unlike :class:`TurnPoints`, it keeps walls and edges along the axes.

    Args:
        probability: How often it draws at all (default: 1).

    Example:
        >>> FlipPoints()(Sample.of(torch.ones(1, 3))).pos.abs()
        tensor([[1., 1., 1.]])
    """

    probability: float = 1.0

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        matrix = torch.eye(3)
        matrix[:2] = matrix[torch.randperm(2)] * (2 * torch.randint(2, (2, 1)) - 1)
        return map_linearly(sample, matrix)


@dataclass(frozen=True)
class JitterPoints:
    """Adds normal noise to each position, cut off at five standard deviations.

    Args:
        sigma: The standard deviation (default: 0.01).
        vary: Whether each sample has its own, from 0 to ``sigma`` (default: False).

    Example:
        >>> bool(JitterPoints(0.01)(Sample.of(torch.zeros(9, 3))).pos.abs().max() <= 0.05)
        True
    """

    sigma: float = 0.01
    vary: bool = False

    def __call__(self, sample: Sample) -> Sample:
        sigma = uniform(0, self.sigma) if self.vary else self.sigma
        return replace(sample, pos=sample.pos + sigma * torch.randn_like(sample.pos).clamp(-5, 5))


@dataclass(frozen=True)
class DropFeatures:
    """Sometimes sets features to zero together, so that a network learns to do without them.

    Args:
        names: The features. Those that a sample does not have are skipped.
        probability: How often they are dropped (default: 0.2).

    Example:
        >>> sample = Sample(torch.zeros(1, 3), torch.ones(1, 1), torch.tensor(0), ("intensity",))
        >>> DropFeatures(["intensity"], probability=1)(sample).x
        tensor([[0.]])
    """

    names: Sequence[str]
    probability: float = 0.2

    @property
    def dropped_features(self) -> Sequence[str]:
        """A data set records these in the checkpoint, as the features that may be missing."""
        return self.names if self.probability > 0 else ()

    def __call__(self, sample: Sample) -> Sample:
        spans = [span for name in self.names if (span := sample.columns(name))]
        if not spans or not happens(self.probability):
            return sample
        x = sample.x.clone()
        for span in spans:
            x[:, span] = 0
        return replace(sample, x=x)


class DropColor(DropFeatures):
    """Sometimes turns a whole sample black, so that a network does not rely on colour alone.

    Args:
        probability: How often it does so (default: 0.2).

    Example:
        >>> DropColor().dropped_features
        ('color',)
    """

    def __init__(self, probability: float = 0.2) -> None:
        super().__init__(("color",), probability)


def uniform(low: float, high: float, count: int = 1) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def happens(probability: float) -> bool:
    return bool(uniform(0, 1) < probability)


def map_linearly(sample: Sample, matrix: Tensor) -> Sample:
    """Maps the positions, and turns any normals to stay normal to the surface."""
    x = sample.x
    if normal := sample.columns("normal"):
        x = x.clone()
        x[:, normal] = F.normalize(x[:, normal] @ matrix.inverse().T)
    return replace(sample, pos=sample.pos @ matrix, x=x)
