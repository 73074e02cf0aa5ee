"""Necks: they take the levels of any backbone, and return levels."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from ..errors import InputError
from ..nn import DualScaleBlock
from .component import Level, LevelReader, one_each, records_config
from .level_layers import Decoder, LevelDPCT


class RefiningNeck(LevelReader):
    """Runs a layer on each chosen level, and changes no shape."""

    def __init__(self, in_channels: Sequence[int], levels: Sequence[int] | None) -> None:
        super().__init__(in_channels)
        after_input = range(1, len(in_channels))
        self.levels = tuple(after_input if levels is None else levels)
        if not self.levels or not set(self.levels) <= set(after_input):
            raise InputError(f"levels must be among {tuple(after_input)}, but it is {self.levels}.")
        self.layers = nn.ModuleList()

    def forward(self, levels: Sequence[Level]) -> list[Level]:
        self.check_widths(levels)
        refined = list(levels)
        for number, layer in zip(self.levels, self.layers, strict=True):
            refined[number] = self.refine(layer, refined[number])
        return refined

    def refine(self, layer: nn.Module, level: Level) -> Level:
        return layer(level)


class DualScaleNeck(RefiningNeck):
    """A :class:`DualScaleBlock` on each level.

    Args:
        levels: Which ones, counting the input as 0. By default, all but the input.
        resolutions, heads: Those of each block. By default 8, 6, 4, 4, … and 1.
        block_options: Further arguments of every block.
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        resolutions: Sequence[int] | None = None,
        heads: Sequence[int] | None = None,
        **block_options: Any,
    ) -> None:
        super().__init__(in_channels, levels)
        for number, r, count in one_each(
            levels=self.levels,
            resolutions=resolutions or [max(4, 8 - 2 * n) for n in range(len(self.levels))],
            heads=heads or [1] * len(self.levels),
        ):
            self.layers.append(
                DualScaleBlock(in_channels[number], resolution=r, heads=count, **block_options)
            )

    def refine(self, layer: nn.Module, level: Level) -> Level:
        return level.with_features(layer(level.x, level.geometry))


class DPCTNeck(RefiningNeck):
    """A :class:`DPCTConv` on each level.

    Args:
        levels: Which ones, counting the input as 0. By default, all but the full-size input.
        channel_reduce: The mean by default, as the paper's sum saturates on scene-sized levels.
        dpct_options: Further arguments of every layer.
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        channel_reduce: str = "mean",
        **dpct_options: Any,
    ) -> None:
        super().__init__(in_channels, levels)
        self.layers.extend(
            LevelDPCT(in_channels[number], channel_reduce=channel_reduce, **dpct_options)
            for number in self.levels
        )


class FeatureUpsampleNeck(LevelReader):
    """Up-samples the coarsest level, step by step. The defaults are VoteNet's.

    It returns the input and the levels that it did not reach, then its result.

    Args:
        channels: The MLP widths of each step.
        dpct: The arguments of a :class:`DPCTConv` after each step (``{}`` for its defaults), or
            ``None`` for none.
        power: The 3 nearest points weigh 1/distance^power.
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        channels: Sequence[Sequence[int]] = ((256, 256), (256, 256)),
        dpct: Mapping[str, Any] | None = None,
        power: float = 1,
    ) -> None:
        super().__init__(in_channels)
        self.decoder = Decoder(in_channels, channels, dpct=dpct, power=power)

    def forward(self, levels: Sequence[Level]) -> list[Level]:
        return with_decoded(levels, self.decode(levels))

    def decode(self, levels: Sequence[Level]) -> list[Level]:
        """The coarsest level, then the result of each step."""
        self.check_widths(levels)
        return self.decoder(levels)


def with_decoded(levels: Sequence[Level], decoded: Sequence[Level]) -> list[Level]:
    """``levels``, with those that a decoder has used up replaced by its result."""
    return [*levels[: max(1, len(levels) - len(decoded))], decoded[-1]]
