"""From levels to one row of logits for each point."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..nn import MLP
from ..nn.layer import Layer, Linear
from ..nn.mlp import Part, joined
from ..ops.execution import runs_eagerly_on_cpu
from .component import Level, LevelReader, records_config
from .level_layers import Decoder


class PointSegmentationHead(LevelReader):
    """Brings the levels back to the input points, and classifies those with an MLP.

    The defaults are those of DSPoint's scene segmenter.

    Args:
        up_channels: The MLP widths of each up-sampling step, as in PointNet++: one step for each
            level after the input. With none, those levels are joined side by side, as in DGCNN.
        power: The 3 nearest points weigh 1/distance^power.
        dpct: The arguments of a :class:`DPCTConv` after each step, or ``None`` for none.
        xyz_copies: How often xyz joins at the input points. DTNet has it twice.
        num_categories: Kinds of shape, whose one-hot code joins there too. 0 for scenes.
        category_channels: The width to embed that code in first. 0 leaves it as it is.
        channels, dropout: Widths of the last MLP, and the dropout rate of each layer.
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

    def forward(self, levels: Sequence[Level], category: Tensor | None = None) -> Tensor:
        self.check_widths(levels)
        points = levels[0].geometry
        extras: list[Tensor | Part] = [points.pos.repeat(1, self.xyz_copies)]
        if self.num_categories:
            per_point = partial(torch.index_select, dim=0, index=points.layout.batch)
            extras.append(Part(self._encode(category, levels[0]), per_point))
        if self.decoder is not None:
            return self.classify(self.mlp(self.decoder(levels, *extras)[-1].x))
        lifted = (
            Part(level.x, partial(level.geometry.interpolate, query=points, power=self.power))
            for level in levels[1:]
        )
        return self.classify(self.mlp(joined(*lifted, *extras)))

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
