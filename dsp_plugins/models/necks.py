"""Necks: they take the levels of any backbone, and return levels."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from ..errors import InputError
from ..nn import DualScaleBlock
from .component import Level, LevelReader, one_each
from .config import all_block_options, all_dpct_options, records_config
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
    """Refines levels with a :class:`DualScaleBlock` each, and keeps their shapes.

    Args:
        in_channels: The width of each level, as in the backbone's ``level_channels``.
        levels: The levels to refine, where the input is level 0 (default: all but the input).
        resolutions: The number of voxels along each axis in each block (default: 8, 6, 4, 4, …).
        heads: The number of attention heads in each block (default: one in each).
        identity_start: Whether the neck returns its input until it is trained, so that a trained
            network keeps its results (default: True).
        block_options: Further arguments of every :class:`DualScaleBlock`, which lists them.

    Example:
        >>> from dsp_plugins.models import DSPointClassifier
        >>> network = DSPointClassifier(40)
        >>> network.neck = DualScaleNeck(network.backbone.level_channels)
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        resolutions: Sequence[int] | None = None,
        heads: Sequence[int] | None = None,
        identity_start: bool = True,
        **block_options: Any,
    ) -> None:
        super().__init__(in_channels, levels)
        block_options["identity_start"] = identity_start
        for number, r, count in one_each(
            levels=self.levels,
            resolutions=resolutions or [max(4, 8 - 2 * n) for n in range(len(self.levels))],
            heads=heads or [1] * len(self.levels),
        ):
            self.layers.append(
                DualScaleBlock(in_channels[number], resolution=r, heads=count, **block_options)
            )
        self.layer_options = all_block_options(self.layers[0], block_options)

    def refine(self, layer: nn.Module, level: Level) -> Level:
        return level.with_features(layer(level.x, level.geometry))


class DPCTNeck(RefiningNeck):
    """Refines levels with a :class:`DPCTConv` each, and keeps their shapes.

    Args:
        in_channels: The width of each level, as in the backbone's ``level_channels``.
        levels: The levels to refine, where the input is level 0 (default: all but the input).
        channel_reduce: ``"mean"``, or the paper's ``"sum"``, which saturates the channel attention
            on levels of thousands of points (default: "mean").
        identity_start: Whether the neck returns its input until it is trained, so that a trained
            network keeps its results (default: True).
        dpct_options: Further arguments of every :class:`DPCTConv`, which lists them.

    Example:
        >>> from dsp_plugins.models import DSPointClassifier
        >>> network = DSPointClassifier(40)
        >>> network.neck = DPCTNeck(network.backbone.level_channels, heads=8)
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        channel_reduce: str = "mean",
        identity_start: bool = True,
        **dpct_options: Any,
    ) -> None:
        super().__init__(in_channels, levels)
        dpct_options |= {"channel_reduce": channel_reduce, "identity_start": identity_start}
        self.layers.extend(LevelDPCT(in_channels[number], **dpct_options) for number in self.levels)
        self.layer_options = all_dpct_options(dpct_options)


class FeatureUpsampleNeck(LevelReader):
    """Up-samples the coarsest level step by step. The defaults are VoteNet's.

    It returns the input and the levels that were not up-sampled, followed by its own output.

    Args:
        in_channels: The width of each level, as in the backbone's ``level_channels``.
        channels: The MLP widths of each step (default: ((256, 256), (256, 256))).
        dpct: The arguments of a :class:`DPCTConv` after each step. ``{}`` takes its defaults
            (default: no such layer).
        power: The weights of the 3 nearest points are proportional to 1/distance^power
            (default: 1).

    Example:
        >>> import torch
        >>> from dsp_plugins.models import DTNetBackbone
        >>> backbone = DTNetBackbone()
        >>> neck = FeatureUpsampleNeck(backbone.level_channels)
        >>> neck(backbone(None, torch.rand(600, 3)))[-1].x.shape
        torch.Size([512, 256])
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
        self.layer_options = {} if dpct is None else {"dpct": all_dpct_options(dpct)}

    def forward(self, levels: Sequence[Level]) -> list[Level]:
        return with_decoded(levels, self.decode(levels))

    def decode(self, levels: Sequence[Level]) -> list[Level]:
        """Returns the coarsest level, followed by the result of each step."""
        self.check_widths(levels)
        return self.decoder(levels)


def with_decoded(levels: Sequence[Level], decoded: Sequence[Level]) -> list[Level]:
    """The levels that a decoder did not reach, followed by the decoder's output."""
    return [*levels[: max(1, len(levels) - len(decoded))], decoded[-1]]
