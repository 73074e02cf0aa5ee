"""Global attention among sampled points."""

from torch import Tensor

from ..conv.edge_conv import EdgeMLPConv
from ..dense.attention import TokenAttention
from ..dense.linear import Linear
from ..inputs import Batch, Features, Positions, Sizes, source_and_target
from ..layer import Layer


class PointAttention(Layer):
    """A global branch that attends among sampled points, from DSPoint's Table 2.

    A quarter of the points each pool their neighbours into a token, the tokens attend to each
    other, and every point interpolates its three nearest tokens. The paper restores the points with
    a linear layer along the point axis, which would fix their number and depend on their order.

    Args:
        channels: The width of the input.
        out_channels: The width of the tokens and of the output (default: ``channels``).
        heads: The number of attention heads. It must divide the output's width (default: 1).
        k: The number of neighbours that each token pools (default: 32).

    Shapes:
        - Input: ``x`` (P, channels), ``pos`` (P, 3) and sorted ``batch`` (P,).
        - Output: (P, out_channels). If ``pos`` and ``batch`` are (source, target) pairs, there is
          one row for each target.

    Example:
        >>> import torch
        >>> PointAttention(16)(torch.randn(100, 16), torch.rand(100, 3)).shape
        torch.Size([100, 16])
    """

    def __init__(
        self, channels: int, out_channels: int | None = None, *, heads: int = 1, k: int = 32
    ) -> None:
        super().__init__()
        out_channels = channels if out_channels is None else out_channels
        self.channels = channels
        self.group = EdgeMLPConv(channels, [out_channels], k=k)
        self.pos_lin = Linear(3, out_channels)
        self.attention = TokenAttention(out_channels, heads)

    def forward(
        self, x: Features, pos: Positions, batch: Batch = None, *, sizes: Sizes = None
    ) -> Tensor:
        (geometry, x), target = source_and_target(self.channels, x, pos, batch, sizes)
        quarters = [(size + 3) // 4 for size in geometry.layout.sizes]
        samples, index = geometry.shared("quarter", lambda: geometry.sample(quarters))
        tokens = self.group((x, x[index]), (geometry, samples)) + self.pos_lin(samples.pos)
        return samples.interpolate(self.attention(tokens, samples.layout), target.geometry)
