"""From levels to one row of logits for each cloud."""

from collections.abc import Sequence

from torch import Tensor

from ...errors import InputError
from ...nn import MLP
from ...nn.dense.linear import Linear
from ...nn.limits import check_counts
from ...ops import segment_max
from ..component import Level, LevelReader
from ..config import records_config


class ShapeClassificationHead(LevelReader):
    """Takes the maximum over each cloud's last level, and classifies it with an MLP.

    The defaults are those of DSPoint's classifier.

    Args:
        in_channels: The width of each level, as in the backbone's ``level_channels``.
        num_classes: The number of classes.
        point_channels: The widths of an MLP on each point, before the maximum. An empty list leaves
            it out (default: (1024,)).
        channels: The widths of the MLP after the maximum (default: (512,)).
        dropout: The dropout rate after each layer of that MLP (default: (0.5,)).

    Shapes:
        - Input: the levels of B clouds.
        - Output: logits (B, num_classes).

    Example:
        >>> import torch
        >>> from dsp_plugins.models import DSPointBackbone
        >>> levels = DSPointBackbone()(None, torch.rand(100, 3), sizes=[60, 40])
        >>> ShapeClassificationHead((3, 128), 10)(levels).shape
        torch.Size([2, 10])
    """

    @records_config
    def __init__(
        self,
        in_channels: Sequence[int],
        num_classes: int,
        *,
        point_channels: Sequence[int] = (1024,),
        channels: Sequence[int] = (512,),
        dropout: Sequence[float] = (0.5,),
    ) -> None:
        super().__init__(in_channels)
        check_counts(num_classes=num_classes)
        self.num_classes = num_classes
        widths = [in_channels[-1], *point_channels]
        self.point_mlp = MLP(widths) if point_channels else None
        self.mlp = MLP([widths[-1], *channels], dropout)
        self.classify = Linear(self.mlp.out_channels, num_classes)

    def forward(self, levels: Sequence[Level], category: Tensor | None = None) -> Tensor:
        if category is not None:
            raise InputError("A classifier takes no category.")
        self.check_widths(levels)
        pool = self.point_mlp or segment_max
        return self.classify(self.mlp(pool(levels[-1].x, levels[-1].geometry.layout)))
