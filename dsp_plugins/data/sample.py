"""What a data set yields, and a batch of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .preprocessing import feature_width

IGNORED = -1  # The label of a point that counts in no loss and no score.


@dataclass(frozen=True)
class Sample:
    """One cloud, as a data set yields it.

    Args:
        pos: (N, 3) positions.
        x: (N, F) further features. F may be 0.
        label: The class of the cloud, with no axes, or the (N,) class of each point.
        features: What the columns of ``x`` are, so that a transform can find its own
            (default: none).
        category: The kind of shape, in part segmentation (default: None).

    Example:
        >>> sample = Sample(torch.rand(9, 3), torch.rand(9, 3), torch.tensor(0), ("color",))
        >>> sample.columns("color")
        slice(0, 3, None)
    """

    pos: Tensor
    x: Tensor
    label: Tensor
    features: tuple[str, ...] = ()
    category: int | None = None

    @staticmethod
    def of(pos: Tensor) -> "Sample":
        """Bare positions, with no features and no labels."""
        return Sample(pos, pos[:, :0], torch.full((len(pos),), IGNORED))

    def columns(self, feature: str) -> slice | None:
        """Where a feature is in ``x``, if it is there."""
        if feature not in self.features:
            return None
        start = sum(map(feature_width, self.features[: self.features.index(feature)]))
        return slice(start, start + feature_width(feature))

    def thinned(self, count: int) -> "Sample":
        """A copy with at most ``count`` points: always the same ones, and all over the cloud."""
        if len(self.pos) <= count:
            return self.take(torch.arange(len(self.pos)))
        order = torch.randperm(len(self.pos), generator=torch.Generator().manual_seed(0))
        return self.take(order[:count])

    def drawn(self, count: int) -> "Sample":
        """A copy with at most ``count`` points: other ones at each call."""
        return self.take(torch.randperm(len(self.pos))[:count])

    def take(self, index: Tensor) -> "Sample":
        """A copy with the given points, and their features and labels."""
        label = self.label[index] if self.label.dim() else self.label
        return replace(self, pos=self.pos[index], x=self.x[index], label=label)


@dataclass(frozen=True)
class SampleBatch:
    """Samples in the packed layout. ``SampleBatch.of`` is a ``collate_fn`` for a data loader.

    Args:
        pos: (P, 3) positions, cloud after cloud.
        x: (P, F) further features.
        label: The class of each cloud, or of each point.
        category: The kind of each shape in part segmentation, and otherwise ``None``.
        sizes: The number of points in each cloud.

    Example:
        >>> SampleBatch.of([Sample.of(torch.rand(9, 3)), Sample.of(torch.rand(5, 3))]).sizes
        (9, 5)
    """

    pos: Tensor
    x: Tensor
    label: Tensor
    category: Tensor | None
    sizes: tuple[int, ...]

    @staticmethod
    def of(samples: Sequence[Sample], device: torch.device | str = "cpu") -> "SampleBatch":
        categories = [sample.category for sample in samples]
        return SampleBatch(
            pos=torch.cat([sample.pos for sample in samples]).to(device),
            x=torch.cat([sample.x for sample in samples]).to(device),
            label=torch.cat([sample.label.reshape(-1) for sample in samples]).to(device),
            category=None if None in categories else torch.tensor(categories, device=device),
            sizes=tuple(len(sample.pos) for sample in samples),
        )
