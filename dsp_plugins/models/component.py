"""The parts of a network, and the record that passes between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..nn.inputs import source_and_target
from ..nn.layer import Layer
from ..nn.limits import check_counts, check_widths
from ..ops import Geometry


@dataclass(frozen=True)
class Level:
    """The features at one depth of a network. A backbone returns a list of these, the input first.

    Args:
        geometry: The points.
        x: Their (P, C) features. The input level has the channels after xyz, so C may be 0.
        index: The (P,) row of each point in the input.

    Example:
        >>> from dsp_plugins.models import DTNetBackbone
        >>> levels = DTNetBackbone().eval()(None, torch.rand(600, 3))
        >>> [tuple(level.x.shape) for level in levels]
        [(600, 0), (512, 320), (128, 640), (1, 1024)]
    """

    geometry: Geometry
    x: Tensor
    index: Tensor

    def with_features(self, x: Tensor) -> "Level":
        return Level(self.geometry, x, self.index)

    def with_xyz(self) -> Tensor:
        """The positions joined with the features."""
        return torch.cat([self.geometry.pos, self.x], 1)

    def pooled(self, x: Tensor) -> "Level":
        """A level with one point for each non-empty cloud. ``x`` has a row for every cloud."""
        layout = self.geometry.layout
        first = layout.ptr[:-1]
        if 0 in layout.sizes:
            filled = [cloud for cloud, size in enumerate(layout.sizes) if size]
            x, first = x[filled], first[filled]
        return Level(self.geometry.pooled(), x, self.index[first])


class Component(Layer):
    """A backbone, neck or head.

    Attributes:
        config: Its class name under ``"type"``, and every argument that it was built with.
        layer_options: The arguments that it passes on to its layers, with their defaults.
    """

    config: dict[str, Any]
    layer_options: Mapping[str, Any] = {}


class Backbone(Component):
    """The base class of backbones, which turn points into a list of :class:`Level`.

    A subclass defines ``encode`` and sets ``level_channels``: the width of each level, starting
    with ``in_channels``. Necks and heads take that list as their ``in_channels``.

    Args:
        in_channels: The width of the input, xyz included.

    Shapes:
        - Input: ``x`` (P, in_channels − 3), or ``None`` for bare xyz; ``pos`` (P, 3); and sorted
          ``batch`` (P,), or the list ``sizes`` of each cloud.
        - Output: the input as a level, followed by the levels of ``encode``.

    Example:
        >>> class Heights(Backbone):
        ...     level_channels = (3, 1)
        ...     def encode(self, points):
        ...         return [points.with_features(points.geometry.pos[:, 2:])]
        >>> Heights(3)(None, torch.rand(100, 3))[-1].x.shape
        torch.Size([100, 1])
    """

    level_channels: tuple[int, ...]

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        check_counts(in_channels=in_channels)
        if in_channels < 3:
            raise InputError(f"in_channels counts xyz, so it is at least 3, not {in_channels}.")
        self.in_channels = in_channels

    def forward(
        self,
        x: Tensor | None,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> list[Level]:
        given = 3 if x is None else 3 + x.size(-1)
        if given != self.in_channels:
            raise InputError(
                f"The points have {given} channels, xyz included, but the network was built with "
                f"in_channels={self.in_channels}. Change that, or the features that are loaded."
            )
        (geometry, x), _ = source_and_target(self.in_channels - 3, x, pos, batch, sizes)
        points = Level(geometry, x, torch.arange(len(x), device=x.device))
        return [points, *self.encode(points)]

    def encode(self, points: Level) -> list[Level]:
        """Computes the levels that follow the input."""
        raise NotImplementedError


class LevelReader(Component):
    """A neck or head. ``in_channels`` is the width of each level, xyz counted in the first."""

    def __init__(self, in_channels: Sequence[int]) -> None:
        super().__init__()
        if not isinstance(in_channels, Sequence) or len(in_channels) < 2:
            raise InputError(
                "in_channels must list the width of the input, xyz included, and of each level of "
                f"the backbone, such as (3, 128). It is {in_channels}."
            )
        check_widths(in_channels=in_channels)
        self.in_channels = tuple(in_channels)

    def check_widths(self, levels: Sequence[Level]) -> None:
        widths = (3 + levels[0].x.size(1), *(level.x.size(1) for level in levels[1:]))
        if widths != self.in_channels:
            raise InputError(
                f"{type(self).__name__} was built with in_channels={self.in_channels}, but the "
                f"levels that it is given need in_channels={widths}."
            )


def one_each(**lists: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Zips the settings of each stage, and refuses lists of different lengths."""
    for name, values in lists.items():
        if not hasattr(values, "__len__"):
            raise InputError(f"{name} must be a list with one entry for each stage, not {values}.")
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in lists.items())
        raise InputError(f"Each stage needs one entry in every list, but {lengths}.")
    return list(zip(*lists.values(), strict=True))
