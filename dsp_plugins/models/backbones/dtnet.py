"""The backbone of DTNet."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from ...nn import MLP, FeatureDownsample
from ..component import Backbone, Level, one_each
from ..config import all_dpct_options, records_config
from ..level_layers import LevelDPCT


class DTNetBackbone(Backbone):
    """Down-sampling layers, each followed by a DPCT layer. The defaults are DTNet's classifier.

    Its levels are the input, the output of each stage, and one point for each cloud.

    Args:
        in_channels: The width of the input, xyz included (default: 3).
        num_samples: The number of points that each stage keeps of a cloud (default: (512, 128)).
        radii: For each stage, the radius of each of its balls
            (default: ((0.1, 0.2, 0.4), (0.2, 0.4, 0.8))).
        ks: For each stage, the largest number of neighbours in each ball
            (default: ((16, 32, 128), (32, 64, 128))).
        channels: For each stage, the MLP widths of each ball (default: those of PointNet++ with
            multi-scale grouping, which add up to 320 and 640).
        global_channels: The MLP widths of a last stage that pools each whole cloud. An empty list
            leaves that stage out (default: (256, 512, 1024)).
        xyz_as_feature: Whether the first stage also reads absolute positions, as in the segmenter
            (default: False).
        dpct_options: Further arguments of every :class:`DPCTConv`, which lists them.

    Example:
        >>> DTNetBackbone(channel_reduce="mean").level_channels
        (3, 320, 640, 1024)
    """

    @records_config
    def __init__(
        self,
        in_channels: int = 3,
        *,
        num_samples: Sequence[int] = (512, 128),
        radii: Sequence[Sequence[float]] = ((0.1, 0.2, 0.4), (0.2, 0.4, 0.8)),
        ks: Sequence[Sequence[int]] = ((16, 32, 128), (32, 64, 128)),
        channels: Sequence[Sequence[Sequence[int]]] = (
            ((32, 32, 64), (64, 64, 128), (64, 96, 128)),
            ((64, 64, 128), (128, 128, 256), (128, 128, 256)),
        ),
        global_channels: Sequence[int] = (256, 512, 1024),
        xyz_as_feature: bool = False,
        **dpct_options: Any,
    ) -> None:
        super().__init__(in_channels)
        self.xyz_as_feature = xyz_as_feature
        self.stages = nn.ModuleList()
        widths = [in_channels if xyz_as_feature else in_channels - 3]
        for count, stage_radii, stage_ks, mlps in one_each(
            num_samples=num_samples, radii=radii, ks=ks, channels=channels
        ):
            stage = FeatureDownsample(
                widths[-1], num_samples=count, radii=stage_radii, ks=stage_ks, channels=mlps
            )
            self.stages.append(stage)
            widths.append(stage.out_channels)
        self.global_mlp = MLP([3 + widths[-1], *global_channels]) if global_channels else None
        self.level_channels = (in_channels, *widths[1:], *global_channels[-1:])
        self.dpcts = nn.ModuleList(
            LevelDPCT(width, **dpct_options) for width in self.level_channels[1:]
        )
        self.layer_options = all_dpct_options(dpct_options)

    def encode(self, points: Level) -> list[Level]:
        level = points.with_features(points.with_xyz()) if self.xyz_as_feature else points
        levels = []
        for stage, dpct in zip(self.stages, self.dpcts, strict=False):
            x, geometry, index = stage(level.x, level.geometry)
            level = dpct(Level(geometry, x, level.index[index]))
            levels.append(level)
        if self.global_mlp is not None:
            x = self.global_mlp(level.with_xyz(), level.geometry.layout)
            levels.append(self.dpcts[-1](level.pooled(x)))
        return levels
