"""Per-row linear maps with batch norm and ReLU."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from ..ops import linear_segment_max, segment_max
from ..ops.linear import linear
from ..ops.moments import moments
from ..ops.pooling import Segments
from ..ops.precision import without_autocast
from .layer import Layer, Linear
from .norm import BatchNorm, norm_relu

Product = Callable[[Tensor, Tensor | None], Tensor]
"""``F.linear(x, weight, bias)`` as a function of the last two, for an ``x`` that is never formed.

Where ``x`` would join gathered or interpolated parts, multiplying each part first costs less.
"""


class Part(NamedTuple):
    """Columns of an input, given at fewer rows. ``lift`` takes weighted means of those rows."""

    x: Tensor
    lift: Callable[[Tensor], Tensor]


def joined(*parts: Tensor | Part) -> Product:
    """The product for an ``x`` that is these parts side by side."""

    def product(weight: Tensor, bias: Tensor | None) -> Tensor:
        total, start = None, 0
        for part in parts:
            x = part.x if isinstance(part, Part) else part
            if x.size(1):
                term = linear(x, weight[:, start : start + x.size(1)], None if start else bias)
                term = part.lift(term) if isinstance(part, Part) else term
                total = term if total is None else total + term
                start += x.size(1)
        assert total is not None
        return total

    return product


class LinearNormReLU(Layer):
    """A linear map, batch norm and ReLU. In evaluation the norm is folded into the map.

    Rows where a (P, 1) ``mask`` is false stay out of the norm's statistics, and out of maxima.
    """

    def __init__(self, in_channels: int, out_channels: int, *, bias: bool = False) -> None:
        super().__init__()
        self.lin = Linear(in_channels, out_channels, bias=bias)
        self.norm: nn.Module = BatchNorm(out_channels)

    def forward(self, x: Tensor | Product, mask: Tensor | None = None) -> Tensor:
        product = partial(linear, x) if isinstance(x, Tensor) else x
        few_rows = isinstance(x, Tensor) and len(x) < self.lin.in_features  # Fewer than to fold.
        if self.norm.training or few_rows or not isinstance(self.norm, BatchNorm):
            return norm_relu(self.norm, product(self.lin.weight, self.lin.bias), mask)
        return product(*self._folded(*self.norm.running_affine())).relu_()

    def pooled(self, x: Tensor | Product, segments: Segments, mask: Tensor | None = None) -> Tensor:
        """``segment_max(self(x), segments)``, where possible without ever holding ``self(x)``.

        The norm's statistics follow from the input's mean and covariance, and the shift and the
        ReLU commute with the maximum.
        """
        if mask is not None or not isinstance(x, Tensor) or not isinstance(self.norm, BatchNorm):
            return max_of_activations(self(x, mask), segments, mask)
        weight = self.lin.weight
        x = x.to(weight.dtype)
        if self.norm.measures(len(x)):
            mean, covariance = moments(x)
            with without_autocast(x.device):
                var = (linear(weight, covariance) * weight).sum(1).clamp(min=0)
                mean = F.linear(mean, weight, self.lin.bias)
                scale, shift = self.norm.measured_affine(mean, var, len(x))
        else:
            scale, shift = self.norm.running_affine()
        weight, shift = self._folded(scale, shift)
        out = (linear_segment_max(x, weight, segments) + shift).relu_()
        return out if segments.common_size else out * (segments.ptr.diff() > 0)[:, None]

    def _folded(self, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        bias = shift if self.lin.bias is None else shift + scale * self.lin.bias
        return self.lin.weight * scale[:, None], bias


def max_of_activations(x: Tensor, segments: Segments, mask: Tensor | None) -> Tensor:
    """The maximum of values that are never negative, so that zero stands for a masked row."""
    return segment_max(x if mask is None else x * mask, segments)


class MLP(Layer):
    """:class:`LinearNormReLU` layers through the given widths, the input's first.

    Args:
        dropout: The rate after each layer. Layers past its end have none.
    """

    def __init__(
        self, channels: Sequence[int], dropout: Sequence[float] = (), *, bias: bool = False
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            LinearNormReLU(*widths, bias=bias) for widths in pairwise(channels)
        )
        self.dropout = tuple(dropout)
        self.out_channels = channels[-1]

    @property
    def measures(self) -> bool:
        """Whether any norm uses the batch's statistics, so that rows depend on each other."""
        return any(part.training for part in self.modules())

    def forward(
        self, x: Tensor | Product, segments: Segments | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Maps each row. With ``segments``, also takes the maximum of each of them."""
        for place, layer in enumerate(self.layers):
            assert isinstance(layer, LinearNormReLU)
            pools = place == len(self.layers) - 1
            x = layer.pooled(x, segments, mask) if pools and segments else layer(x, mask)
            if place < len(self.dropout) and self.dropout[place]:
                x = F.dropout(x, self.dropout[place], self.training)  # type: ignore[arg-type]
        assert isinstance(x, Tensor)
        return x
