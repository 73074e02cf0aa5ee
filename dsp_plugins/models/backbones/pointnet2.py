"""PointNet++ with dual-scale stages: the backbone of DSPoint's scene segmenter."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import check_choice
from ...nn import PAConv, SetConv
from ...nn.layer import Layer
from ...nn.limits import check_counts, check_widths
from ...ops import Geometry
from ..component import Backbone, Level, one_each
from ..config import all_conv_options, records_config
from ..level_layers import make_dual_scale


class PAConvStage(Layer):
    """PAConv layers on xyz ‖ x. The first maps sources to targets, where the rest stay."""

    takes_geometry = True

    def __init__(self, in_channels: int, channels: Sequence[int], k: int, num_kernels: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            PAConv(*widths, variant="pointnet2", k=k, num_kernels=num_kernels)
            for widths in pairwise([3 + in_channels, *channels])
        )

    def forward(self, x: tuple[Tensor, Tensor], pos: tuple[Geometry, Geometry]) -> Tensor:
        first, *rest = self.convs
        out = first(tuple(torch.cat([pos[end].pos, x[end]], 1) for end in (0, 1)), pos)
        for conv in rest:
            out = conv(out, pos[1])
        return out


class DualScalePointNet2(Backbone):
    """PointNet++, with a global branch around each stage that samples and groups (DSPoint §4.4).

    Its levels are the input and the output of each stage.

    Args:
        in_channels: The width of the input, xyz included (default: 9).
        num_samples: The number of points that each stage keeps of a cloud
            (default: (1024, 256, 64, 16)).
        channels: The widths of the layers in each stage (default: three layers a stage, which end
            in 64, 128, 256 and 512).
        local_op: ``"paconv"`` as in the paper, or ``"mlp"`` for the shared MLP on a ball of the
            original PointNet++ (default: "paconv").
        k: The number of neighbours of each point, or a list with one for each stage (default: 32).
        radii: The radius of each stage's ball. Only ``"mlp"`` uses it
            (default: (0.1, 0.2, 0.4, 0.8)).
        num_kernels: The number of matrices in each PAConv's bank (default: 16).
        resolutions: The number of voxels along each axis, for each dual-scale stage. The last
            ``len(resolutions)`` stages are dual-scale (default: (8, 6, 4, 4)).
        heads: The number of attention heads in each dual-scale stage (default: (1, 2, 4, 8)).
        conv_options: Further arguments of every :class:`DualScaleConv`, which lists them.

    Example:
        >>> DualScalePointNet2(local_op="mlp").level_channels
        (9, 64, 128, 256, 512)
    """

    @records_config
    def __init__(
        self,
        in_channels: int = 9,
        *,
        num_samples: Sequence[int] = (1024, 256, 64, 16),
        channels: Sequence[Sequence[int]] = (
            (32, 32, 64),
            (64, 64, 128),
            (128, 128, 256),
            (256, 256, 512),
        ),
        local_op: str = "paconv",
        k: int | Sequence[int] = 32,
        radii: Sequence[float] = (0.1, 0.2, 0.4, 0.8),
        num_kernels: int = 16,
        resolutions: Sequence[int] = (8, 6, 4, 4),
        heads: Sequence[int] = (1, 2, 4, 8),
        **conv_options: Any,
    ) -> None:
        super().__init__(in_channels)
        check_choice("local_op", local_op, ("paconv", "mlp"))
        ks = k if isinstance(k, Sequence) else [k] * len(channels)
        balls = {"radii": radii} if local_op == "mlp" else {}
        stages = one_each(num_samples=num_samples, channels=channels, k=ks, **balls)
        for count, widths, *_ in stages:
            check_counts(num_samples=count)
            check_widths(channels=widths)
        self.num_samples = tuple(num_samples)
        self.level_channels = (in_channels, *(widths[-1] for widths in channels))
        inputs = [in_channels - 3, *self.level_channels[1:]]
        hosts = [
            SetConv(before, widths, k=count, radius=radius[0])
            if radius
            else PAConvStage(before, widths, count, num_kernels)
            for before, (_, widths, count, *radius) in zip(inputs, stages, strict=False)
        ]
        self.stages = make_dual_scale(
            hosts, inputs, resolutions, heads, pool_xyz=True, **conv_options
        )
        self.layer_options = all_conv_options(conv_options, "pool_xyz")

    def encode(self, points: Level) -> list[Level]:
        level, levels = points, []
        for stage, count in zip(self.stages, self.num_samples, strict=True):
            samples, index = level.geometry.sample(count)
            x = stage((level.x, level.x.index_select(0, index)), (level.geometry, samples))
            level = Level(samples, x, level.index[index])
            levels.append(level)
        return levels
