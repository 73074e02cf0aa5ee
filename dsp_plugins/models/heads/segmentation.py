"""From levels to one row of logits for each point."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...nn import MLP
from ...nn.dense.linear import Linear
from ...nn.layer import Layer
from ...nn.limits import check_counts, check_finite
from ...nn.upsample import mlp_of_interpolated
from ...ops.execution import runs_eagerly_on_cpu
from ...ops.geometry import Points
from ..component import Level, LevelReader
from ..config import all_dpct_options, records_config
from ..level_layers import Decoder


class PointSegmentationHead(LevelReader):
    """Brings the levels back to the input points, and classifies each point with an MLP.

    The defaults are those of DSPoint's scene segmenter.

    Args:
        in_channels: The width of each level, as in the backbone's ``level_channels``.
        num_classes: The number of classes.
        up_channels: The MLP widths of each up-sampling step, as in PointNet++, with one step for
            each level after the input. An empty list joins those levels side by side, as in DGCNN
            (default: ((256, 256), (256, 256), (256, 128), (128, 128, 128))).
        power: The weights of the 3 nearest points are proportional to 1/distance^power
            (default: 1).
        dpct: The arguments of a :class:`DPCTConv` after each step. ``{}`` takes its defaults
            (default: no such layer).
        xyz_copies: How many copies of the positions join the features of the input points. DTNet
            has two (default: 0).
        num_categories: The number of shape categories, whose one-hot code also joins there. Scenes
            have none (default: 0).
        category_channels: The width that the code is first embedded in. With 0 it stays one-hot
            (default: 0).
        channels: The widths of the last MLP (default: (128,)).
        dropout: The dropout rate after each layer of that MLP (default: (0.5,)).

    Shapes:
        - Input: the levels of P points in B clouds and, with categories, ``category`` (B,).
        - Output: logits (P, num_classes).

    Example:
        >>> from dsp_plugins.models import DSPointBackbone
        >>> levels = DSPointBackbone()(None, torch.rand(100, 3))
        >>> PointSegmentationHead((3, 128), 13, up_channels=())(levels).shape
        torch.Size([100, 13])
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        num_classes: int,
        *,
        up_channels: Sequence[Sequence[int]] = (
            (256, 256),
            (256, 256),
            (256, 128),
            (128, 128, 128),
        ),
        power: float = 1,
        dpct: Mapping[str, Any] | None = None,
        xyz_copies: int = 0,
        num_categories: int = 0,
        category_channels: int = 0,
        channels: Sequence[int] = (128,),
        dropout: Sequence[float] = (0.5,),
    ) -> None:
        super().__init__(in_channels)
        if len(up_channels) not in (0, len(in_channels) - 1):
            raise InputError(
                f"up_channels has {len(up_channels)} steps, but in_channels={self.in_channels} "
                f"needs {len(in_channels) - 1}, or none to join the levels side by side."
            )
        if not up_channels and not channels:
            raise InputError("A head needs up_channels or channels, or both.")
        check_counts(num_classes=num_classes)
        check_counts(
            xyz_copies=xyz_copies,
            num_categories=num_categories,
            category_channels=category_channels,
            smallest=0,
        )
        check_finite(power=power, may_be_zero=True)
        self.num_classes = num_classes
        self.num_categories = num_categories
        self.xyz_copies = xyz_copies
        self.power = power
        self.embed = (
            CategoryEmbedding(num_categories, category_channels) if category_channels else None
        )
        extras = 3 * xyz_copies + (category_channels or num_categories)
        self.decoder = None
        if up_channels:
            self.decoder = Decoder(in_channels, up_channels, extras, dpct, power=power)
        width = up_channels[-1][-1] if up_channels else sum(in_channels[1:]) + extras
        self.mlp = MLP([width, *channels], dropout)
        self.classify = Linear(self.mlp.out_channels, num_classes)
        self.layer_options = {} if dpct is None else {"dpct": all_dpct_options(dpct)}

    def forward(self, levels: Sequence[Level], category: Tensor | None = None) -> Tensor:
        self.check_widths(levels)
        points = levels[0].geometry
        extras = points.pos.repeat(1, self.xyz_copies)
        if self.num_categories:
            code = self._encode(category, levels[0]).index_select(0, points.layout.batch)
            extras = torch.cat([extras, code], 1)
        if self.decoder is not None:
            return self.classify(self.mlp(self.decoder(levels, extras)[-1].x))
        parts = [*(Points(level.geometry, level.x) for level in levels[1:]), Points(points, extras)]
        return self.classify(mlp_of_interpolated(self.mlp, parts, points, self.power))

    def _encode(self, category: Tensor | None, points: Level) -> Tensor:
        num_clouds = points.geometry.layout.num_clouds
        if category is None or category.shape != (num_clouds,):
            raise InputError(
                f"This head needs category=, with one integer for each of the {num_clouds} clouds. "
                "For scenes, build it with num_categories=0."
            )
        code = category[:, None] == torch.arange(self.num_categories, device=category.device)
        if runs_eagerly_on_cpu(category) and not code.any(1).all():
            raise InputError(f"Each category must be from 0 to {self.num_categories - 1}.")
        code = code.to(points.geometry.pos.dtype)
        return code if self.embed is None else self.embed(code)


class CategoryEmbedding(Layer):
    """A linear map, a scale and shift, and ReLU.

    The released code has a batch norm for the scale and shift. On batches of one category its
    variance is 0, and evaluation then magnifies every lag of the running mean 300-fold.
    """

    def __init__(self, num_categories: int, channels: int) -> None:
        super().__init__()
        self.lin = Linear(num_categories, channels, bias=False)
        self.scale = nn.Parameter(torch.ones(channels))
        self.shift = nn.Parameter(torch.zeros(channels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.ones_(self.scale)
        nn.init.zeros_(self.shift)

    def forward(self, code: Tensor) -> Tensor:
        return (self.lin(code) * self.scale + self.shift).relu()
