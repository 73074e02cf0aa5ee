"""Layers that backbones, necks and heads share."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from ..errors import InputError
from ..nn import DPCTConv, DualScaleConv, FeatureUpsample
from ..nn.layer import Layer
from .component import Level, one_each


class LevelDPCT(Layer):
    """Runs a :class:`DPCTConv` on a level. With both attentions off it does nothing."""

    def __init__(self, channels: int, **options: Any) -> None:
        super().__init__()
        wanted = options.get("point_attention", True) or options.get("channel_attention", True)
        self.conv = DPCTConv(channels, **options) if wanted else None

    def forward(self, level: Level) -> Level:
        if self.conv is None:
            return level
        return level.with_features(self.conv(level.x, sizes=level.geometry.layout.sizes))


class Decoder(Layer):
    """Up-samples from the coarsest level towards the input, with a skip connection at each step.

    Args:
        level_channels: The width of each level. The first includes xyz.
        channels: The MLP widths of each step.
        extra_channels: The width of further features that join the last step.
        dpct: The arguments of a :class:`DPCTConv` after each step, or ``None``.
        power: The interpolation weights are proportional to 1/distance^power.
    """

    def __init__(
        self,
        level_channels: Sequence[int],
        channels: Sequence[Sequence[int]],
        extra_channels: int = 0,
        dpct: Mapping[str, Any] | None = None,
        power: float = 1,
    ) -> None:
        super().__init__()
        if not 0 < len(channels) < len(level_channels):
            raise InputError(
                f"in_channels={tuple(level_channels)} allows 1 to {len(level_channels) - 1} "
                f"up-sampling steps, not {len(channels)}."
            )
        skips = [*level_channels[-2:0:-1], level_channels[0] - 3][: len(channels)]
        skips[-1] += extra_channels
        inputs = [level_channels[-1], *(widths[-1] for widths in channels[:-1])]
        self.steps = nn.ModuleList(
            FeatureUpsample(*step, power=power)
            for step in zip(inputs, skips, channels, strict=True)
        )
        self.dpcts = nn.ModuleList(
            nn.Identity() if dpct is None else LevelDPCT(widths[-1], **dpct) for widths in channels
        )

    def forward(self, levels: Sequence[Level], *extras: Tensor) -> list[Level]:
        """Returns the coarsest level, followed by the result of each step."""
        decoded = [levels[-1]]
        for step, dpct, fine in zip(self.steps, self.dpcts, levels[-2::-1], strict=False):
            joins = extras if len(decoded) == len(self.steps) else ()
            x = step(decoded[-1].x, decoded[-1].geometry, fine.geometry, fine.x, *joins)
            decoded.append(dpct(fine.with_features(x)))
        return decoded


def make_dual_scale(
    hosts: Sequence[nn.Module],
    widths: Sequence[int],
    resolutions: Sequence[int],
    heads: Sequence[int],
    **conv_options: Any,
) -> nn.ModuleList:
    """Wraps the last ``len(heads)`` hosts. Host ``n`` maps ``widths[n]`` to ``widths[n + 1]``."""
    grids = one_each(resolutions=resolutions, heads=heads)
    if len(grids) > len(hosts):
        raise InputError(f"resolutions has {len(grids)} entries for only {len(hosts)} layers.")
    layers = nn.ModuleList(hosts)
    for n, (r, count) in enumerate(grids, len(hosts) - len(grids)):
        layers[n] = DualScaleConv(
            hosts[n], widths[n], widths[n + 1], resolution=r, heads=count, **conv_options
        )
    return layers
