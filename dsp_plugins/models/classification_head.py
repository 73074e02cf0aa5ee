"""From levels to one row of logits for each cloud."""

from collections.abc import Sequence

from torch import Tensor

from ..errors import InputError
from ..nn import MLP
from ..nn.layer import Linear
from ..ops import segment_max
from .component import Level, LevelReader, records_config


class ShapeClassificationHead(LevelReader):
    """The maximum over each cloud's last level, and an MLP. The defaults are DSPoint's.

    Args:
        point_channels: Widths of an MLP on each point, before the maximum.
        channels, dropout: Widths of the MLP after it, and the dropout rate of each layer.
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
