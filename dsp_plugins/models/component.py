"""The parts of a network, and the record that passes between them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from ..errors import InputError
from ..nn.layer import Layer, read_points
from ..ops import Geometry

Constructor = TypeVar("Constructor", bound=Callable[..., None])


@dataclass(frozen=True)
class Level:
    """Features at one depth of a network. A backbone returns a list of them, the input first.

    Attributes:
        geometry: The points.
        x: (P, C) features. Those of the input are its channels after xyz, and may be 0 wide.
        index: (P,) the row of each point in the input.
    """

    geometry: Geometry
    x: Tensor
    index: Tensor

    def with_features(self, x: Tensor) -> "Level":
        return Level(self.geometry, x, self.index)

    def with_xyz(self) -> Tensor:
        """xyz ‖ x."""
        return torch.cat([self.geometry.pos, self.x], 1)

    def pooled(self, x: Tensor) -> "Level":
        """A level of one point for each cloud that has any, from a row of ``x`` for every cloud."""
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
    """

    config: dict[str, Any]


def records_config(constructor: Constructor) -> Constructor:
    """Fills in ``config``. Defaults are written out, so a checkpoint outlives a change to one."""
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def construct(self: Component, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        positional = dict(zip(list(signature.parameters)[1:], bound.args[1:], strict=False))
        self.config = {"type": constructor.__qualname__.split(".")[0], **positional, **bound.kwargs}

    return cast(Constructor, construct)


class Backbone(Component):
    """Turns points into levels.

    Attributes:
        in_channels: The input's width, xyz included.
        level_channels: The width of each level, starting with ``in_channels``. Necks and heads
            take this list as their ``in_channels``.
    """

    level_channels: tuple[int, ...]

    def __init__(self, in_channels: int) -> None:
        super().__init__()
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
        (geometry, x), _ = read_points(self.in_channels - 3, x, pos, batch, sizes)
        points = Level(geometry, x, torch.arange(len(x), device=x.device))
        return [points, *self.encode(points)]

    def encode(self, points: Level) -> list[Level]:
        """The levels after the input."""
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
        self.in_channels = tuple(in_channels)

    def check_widths(self, levels: Sequence[Level]) -> None:
        widths = (3 + levels[0].x.size(1), *(level.x.size(1) for level in levels[1:]))
        if widths != self.in_channels:
            raise InputError(
                f"{type(self).__name__} was built with in_channels={self.in_channels}, but the "
                f"levels that it is given need in_channels={widths}."
            )


def one_each(**lists: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Zips per-stage settings, and names them if their lengths differ."""
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in lists.items())
        raise InputError(f"Each stage needs one entry in every list, but {lengths}.")
    return list(zip(*lists.values(), strict=True))
