"""Linear maps of each row, with batch norm and ReLU."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import InputError
from ...ops.fused.dispatch import can_fuse, fusable
from ...ops.fused.mlp import fused_feed_forward, fused_linear_norm_relu, fused_mlp
from ...ops.pooling import Segments, segment_max
from ..layer import Layer
from ..limits import check_counts, check_widths
from .linear import Linear
from .norm import BatchNorm


@fusable
class LinearNormReLU(Layer):
    """A linear map, batch norm and ReLU: the LBR of the papers' equations.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        bias: Whether the linear map has a bias, which the norm makes redundant (default: False).

    Shapes:
        - Input: ``x`` (P, in_channels).
        - Output: (P, out_channels).

    Example:
        >>> import torch
        >>> LinearNormReLU(3, 16)(torch.randn(100, 3)).shape
        torch.Size([100, 16])
    """

    def __init__(self, in_channels: int, out_channels: int, *, bias: bool = False) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, out_channels=out_channels)
        self.lin = Linear(in_channels, out_channels, bias=bias)
        self.norm = BatchNorm(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        if can_fuse(self):
            return fused_linear_norm_relu(self, x)
        return self.norm(self.lin(x)).relu()


@fusable
class MLP(Layer):
    """A stack of :class:`LinearNormReLU` layers.

    Args:
        channels: The width of the input, followed by the width of each layer.
        dropout: The dropout rate after each layer. Layers past the end of this list have none
            (default: no dropout).
        bias: Whether the linear maps have a bias (default: False).

    Shapes:
        - Input: ``x`` (P, channels[0]), and optionally ``segments``, such as a ``Layout``.
        - Output: (P, channels[-1]). With ``segments``, the maximum over the rows of each segment.

    Example:
        >>> import torch
        >>> MLP([3, 32, 64], dropout=[0.1])(torch.randn(100, 3)).shape
        torch.Size([100, 64])
    """

    def __init__(
        self, channels: Sequence[int], dropout: Sequence[float] = (), *, bias: bool = False
    ) -> None:
        super().__init__()
        check_widths(channels=channels)
        if not isinstance(dropout, Sequence) or not all(0 <= rate <= 1 for rate in dropout):
            raise InputError(f"dropout must be a list of rates from 0 to 1, not {dropout!r}.")
        self.layers = nn.ModuleList(
            LinearNormReLU(*widths, bias=bias) for widths in pairwise(channels)
        )
        self.dropout = tuple(dropout)
        self.out_channels = channels[-1]

    def forward(self, x: Tensor, segments: Segments | None = None) -> Tensor:
        if can_fuse(self):
            return fused_mlp(self, x, segments)
        for number, layer in enumerate(self.layers):
            x = layer(x)
            if number < len(self.dropout):
                x = F.dropout(x, self.dropout[number], self.training)
        return x if segments is None else segment_max(x, segments)


@fusable
class FeedForward(nn.Sequential):
    """Lin(GELU(Lin(BN(x)))), four times as wide inside as outside."""

    def __init__(self, channels: int) -> None:
        hidden = 4 * channels
        super().__init__(
            BatchNorm(channels), Linear(channels, hidden), nn.GELU(), Linear(hidden, channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        return fused_feed_forward(self, x) if can_fuse(self) else super().forward(x)
