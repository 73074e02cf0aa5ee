"""Per-row linear maps with batch norm and ReLU."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from ..ops import linear_segment_max, segment_max
from ..ops.moments import moments
from ..ops.precision import without_autocast
from .layer import Layer
from .norm import BatchNorm

Product = Callable[[Tensor, Tensor | None], Tensor]
"""``F.linear(x, weight, bias)`` as a function of the last two, for an ``x`` that is never formed.

Where ``x`` would join gathered or interpolated parts, multiplying each part first costs less.
"""


class LinearNormReLU(Layer):
    """A linear map without bias, batch norm and ReLU. In evaluation the norm is folded in."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.lin = nn.Linear(in_channels, out_channels, bias=False)
        self.norm: nn.Module = BatchNorm(out_channels)

    def forward(self, x: Tensor | Product) -> Tensor:
        product = partial(F.linear, x) if isinstance(x, Tensor) else x
        few_rows = isinstance(x, Tensor) and len(x) < self.lin.in_features  # Fewer than to fold.
        if self.norm.training or few_rows or not isinstance(self.norm, BatchNorm):
            return self.norm(product(self.lin.weight, None)).relu_()
        scale, shift = self.norm.running_affine()
        return product(self.lin.weight * scale[:, None], shift).relu_()

    def pooled(self, x: Tensor | Product, ptr: Tensor) -> Tensor:
        """``segment_max(self(x), ptr)``, without ever holding ``self(x)`` for a tensor ``x``.

        The norm's statistics follow from the input's mean and covariance, and the shift and the
        ReLU commute with the maximum.
        """
        if not isinstance(x, Tensor) or not isinstance(self.norm, BatchNorm):  # Or a SyncBatchNorm.
            return segment_max(self(x), ptr)
        weight = self.lin.weight
        if self.norm.measures(len(x)):
            mean, covariance = moments(x)
            with without_autocast(x.device):
                var = (weight @ covariance * weight).sum(1).clamp(min=0)
                scale, shift = self.norm.measured_affine(weight @ mean, var, len(x))
        else:
            scale, shift = self.norm.running_affine()
        peak = linear_segment_max(x, weight * scale[:, None], ptr)
        return (peak + shift).relu_() * (ptr.diff() > 0)[:, None]


class MLP(Layer):
    """:class:`LinearNormReLU` layers through the given widths, the input's first.

    Args:
        dropout: The rate after each layer. Layers past its end have none.
    """

    def __init__(self, channels: Sequence[int], dropout: Sequence[float] = ()) -> None:
        super().__init__()
        self.layers = nn.ModuleList(LinearNormReLU(*widths) for widths in pairwise(channels))
        self.dropout = tuple(dropout)
        self.out_channels = channels[-1]

    def forward(self, x: Tensor | Product, ptr: Tensor | None = None) -> Tensor:
        """Maps each row. With ``ptr``, also takes the maximum of each segment of rows."""
        for place, layer in enumerate(self.layers):
            assert isinstance(layer, LinearNormReLU)
            pools = ptr is not None and place == len(self.layers) - 1
            x = layer.pooled(x, ptr) if pools and ptr is not None else layer(x)
            if place < len(self.dropout) and self.dropout[place]:
                x = F.dropout(x, self.dropout[place], self.training)  # type: ignore[arg-type]
        assert isinstance(x, Tensor)
        return x
