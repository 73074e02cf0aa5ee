"""Transforms that turn crops of a few scans into those of other scanners, buildings and sites."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..sample import IGNORED, Sample
from .general import happens, uniform


@dataclass(frozen=True)
class ThinPoints:
    """Keeps a random share of the points, as a sparser scan would.

    Args:
        least_share: The share is drawn between this and 1, on a logarithmic scale (default: 0.15).
        probability: How often a sample is thinned (default: 0.5).

    Example:
        >>> len(ThinPoints(probability=1)(Sample.of(torch.rand(1000, 3))).pos) <= 1000
        True
    """

    least_share: float = 0.15
    probability: float = 0.5

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        draws = torch.rand(len(sample.pos))
        kept = draws <= (self.least_share ** uniform(0, 1)).maximum(draws.min())
        return sample.take(kept.nonzero()[:, 0])


@dataclass(frozen=True)
class CutCeiling:
    """Removes the top of a room, as hand-held scans often miss it.

    Args:
        probability: How often it does so (default: 0.2).

    Example:
        >>> len(CutCeiling(probability=1)(Sample.of(torch.rand(1000, 3))).pos) < 1000
        True
    """

    probability: float = 0.2

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        z = sample.pos[:, 2]
        return sample.take((z <= z.min().lerp(z.max(), uniform(0.6, 0.9))).nonzero()[:, 0])


@dataclass(frozen=True)
class StackStoreys:
    """Cuts a crop in two and puts one half on top of the other, as in a building.

    Args:
        probability: How often it does so (default: 0.2).

    Example:
        >>> bool(StackStoreys(probability=1)(Sample.of(torch.rand(1000, 3))).pos[:, 2].max() > 2)
        True
    """

    probability: float = 0.2

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        low, high = sample.pos.aminmax(dim=0)
        axis = int((high - low)[:2].argmax())
        step = torch.zeros(3)
        step[axis], step[2] = (low - high)[axis] / 2, (high - low)[2] + float(uniform(0.1, 0.6))
        moves = sample.pos[:, axis] > (low + high)[axis] / 2
        return replace(sample, pos=sample.pos + moves[:, None] * step)


@dataclass(frozen=True)
class BendGround:
    """Adds a slope and rolling hills to the heights. Walls and trunks stay vertical.

    Args:
        max_slope: The largest rise for each metre, of the slope and of the hills (default: 0.4).
        wavelength: The usual distance in metres from one hill to the next (default: 80).
        probability: How often a sample is bent (default: 0.5).

    Example:
        >>> BendGround(probability=1)(Sample.of(torch.ones(1, 3))).pos[:, :2]
        tensor([[1., 1.]])
    """

    max_slope: float = 0.4
    wavelength: float = 80.0
    probability: float = 0.5

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        slopes = self.max_slope * uniform(0, 1, 3).square()  # Gentle ground is the commonest.
        angles, phases = uniform(0, 2 * math.pi, 3), uniform(0, 2 * math.pi, 2)
        along = sample.pos[:, :2] @ torch.stack([angles.cos(), angles.sin()])
        scales = self.wavelength / (2 * math.pi) * 2 ** uniform(-1, 1, 2)
        hills = torch.sin(along[:, 1:] / scales + phases) @ (slopes[1:] * scales)
        pos = sample.pos.clone()
        pos[:, 2] += slopes[0] * along[:, 0] + hills
        return replace(sample, pos=pos)


@dataclass(frozen=True)
class AddEscarpment:
    """Lifts everything on one side of a winding line, as at a quarry, a terrace or a cutting.

    Args:
        max_height: The largest rise, in metres (default: 12).
        probability: How often a sample gets one (default: 0.2).

    Example:
        >>> sample = Sample.of(torch.rand(1000, 3) * torch.tensor([100, 100, 0]))
        >>> bool(AddEscarpment(probability=1)(sample).pos[:, 2].max() > 0)
        True
    """

    max_height: float = 12.0
    probability: float = 0.2

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        height, across = self.max_height ** uniform(0, 1), _distance_across_winding_line(sample)
        width = height * 4 ** uniform(-1, 0.5)  # The face rises at 27 to 76 degrees.
        pos = sample.pos.clone()
        pos[:, 2] += height * (across / width + 0.5).clamp(0, 1)
        return replace(sample, pos=pos)


@dataclass(frozen=True)
class AddEarthworks:
    """Raises banks and digs ditches along winding lines, as for roads, railways and dykes.

    Args:
        max_height: The largest height or depth, in metres (default: 6).
        max_count: The largest number of banks and ditches (default: 4).
        probability: How often a sample gets any (default: 0.3).

    Example:
        >>> sample = Sample.of(torch.rand(5000, 3) * torch.tensor([100, 100, 0]))
        >>> bool(AddEarthworks(probability=1)(sample).pos[:, 2].any())
        True
    """

    max_height: float = 6.0
    max_count: int = 4
    probability: float = 0.3

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        pos = sample.pos.clone()
        for _ in range(1 + int(torch.randint(self.max_count, ()))):
            height, half_width = self.max_height * 8 ** uniform(-1, 0), 10 ** uniform(0, 1)
            beyond_top = _distance_across_winding_line(sample).abs() - half_width
            slope = 3 ** uniform(-1, 0.1)  # Soil stands at up to about 45 degrees.
            profile = (height - slope * beyond_top.relu()).relu()
            pos[:, 2] += profile if happens(0.6) else -profile
        return replace(sample, pos=pos)


@dataclass(frozen=True)
class AddHeightNoise:
    """Adds the height errors of an older survey: noise, and a step between two flight lines.

    Args:
        max_sigma: The largest standard deviation of the noise, and the largest step, in metres
            (default: 0.18).
        probability: How often a sample gets them (default: 0.35).

    Example:
        >>> AddHeightNoise(probability=1)(Sample.of(torch.ones(1, 3))).pos[:, :2]
        tensor([[1., 1.]])
    """

    max_sigma: float = 0.18
    probability: float = 0.35

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        pos = sample.pos.clone()
        sigma, step = uniform(0, self.max_sigma, 2)
        pos[:, 2] += sigma * torch.randn(len(pos)) + step * torch.randint(2, (len(pos),))
        return replace(sample, pos=pos)


@dataclass(frozen=True)
class AddLowNoise:
    """Copies some points to far below the ground, without a label.

    Args:
        max_share: The largest share of the points that is copied (default: 0.05).
        depth: The largest distance in metres below the lowest point (default: 20).
        probability: How often a sample gets such noise (default: 0.1).
        mirrored: How often the noise is the reflection of a shiny floor, at the lowest point's
            height, and not at random depths (default: 0).

    Example:
        >>> bool(AddLowNoise(probability=1)(Sample.of(torch.rand(1000, 3))).pos.min() < 0)
        True
    """

    max_share: float = 0.05
    depth: float = 20.0
    probability: float = 0.1
    mirrored: float = 0.0

    def __call__(self, sample: Sample) -> Sample:
        if not happens(self.probability):
            return sample
        size = len(sample.pos)
        count = math.ceil(size * self.max_share * float(uniform(0, 1)) ** 2)
        copied, lowest = torch.randint(size, (count,)), sample.pos[:, 2].min()
        is_reflection = self.mirrored > 0 and happens(self.mirrored)
        if is_reflection and happens(0.5):  # Only one patch of the floor shines.
            plan = sample.pos[:, :2]
            copied = (plan - plan[copied[0]]).norm(dim=1).topk(count, largest=False).indices
        noisy = sample.take(torch.cat([torch.arange(size), copied]))
        depths = sample.pos[copied, 2] - lowest if is_reflection else uniform(0, self.depth, count)
        noisy.pos[size:, 2] = lowest - depths
        if noisy.label.dim():
            noisy.label[size:] = IGNORED
        return noisy


@dataclass(frozen=True)
class ScaleIntensity:
    """Multiplies the intensity by a random gain, since no two scanners agree on it.

    Args:
        max_factor: The gain lies between this and its inverse (default: 3).

    Example:
        >>> sample = Sample(torch.zeros(1, 3), torch.ones(1, 1), torch.tensor(0), ("intensity",))
        >>> ScaleIntensity(max_factor=1)(sample).x
        tensor([[1.]])
    """

    max_factor: float = 3.0

    def __call__(self, sample: Sample) -> Sample:
        if (span := sample.columns("intensity")) is None:
            return sample
        x = sample.x.clone()
        x[:, span] *= self.max_factor ** uniform(-1, 1)
        return replace(sample, x=x)


@dataclass(frozen=True)
class JitterColor:
    """Changes the exposure, contrast, saturation and tint, as another camera or lamp would.

    Args:
        max_factor: The first three each change by a factor between this and its inverse, and the
            tint by a fifth as much (default: 1.4).

    Example:
        >>> sample = Sample(torch.zeros(1, 3), torch.zeros(1, 3), torch.tensor(0), ("color",))
        >>> JitterColor()(sample).x  # A missing colour stays missing.
        tensor([[0., 0., 0.]])
    """

    max_factor: float = 1.4

    def __call__(self, sample: Sample) -> Sample:
        if (span := sample.columns("color")) is None:
            return sample
        exposure, contrast, saturation = self.max_factor ** uniform(-1, 1, 3)
        color = sample.x[:, span]
        color = color.mean(1, keepdim=True).lerp(color, saturation)
        color = color.mean().lerp(color, contrast)
        x = sample.x.clone()
        x[:, span] = (color * exposure * self.max_factor ** uniform(-0.2, 0.2, 3)).clamp(0, 1)
        return replace(sample, x=x)


def _distance_across_winding_line(sample: Sample) -> Tensor:
    """Each point's signed distance, in plan, from a random line that winds through the sample."""
    angle = float(uniform(0, 2 * math.pi))
    cos, sin = math.cos(angle), math.sin(angle)
    plan = sample.pos[:, :2] - sample.pos[torch.randint(len(sample.pos), ()), :2]
    across, along = (plan @ torch.tensor([[cos, sin], [-sin, cos]])).unbind(1)
    return across + uniform(0, 6) * torch.sin(along / uniform(5, 25))
