"""Global attention among sampled points."""

from collections.abc import Sequence

from torch import Tensor

from ..ops import Geometry
from .attention import TokenAttention
from .edge_conv import EdgeMLPConv
from .layer import Layer, Linear, read_points


class PointAttention(Layer):
    """The global branch on points and not voxels, from DSPoint's Table 2.

    A quarter of the points each pool their ``k`` neighbours into a token, the tokens attend, and
    every point interpolates its three nearest. The paper restores the points with a linear layer
    along the point axis, which would fix their number and depend on their order.

    Shapes:
        ``x`` (P, channels), ``pos`` (P, 3), ``batch`` (P,) → (P, channels).
    """

    def __init__(self, channels: int, *, heads: int = 1, k: int = 32) -> None:
        super().__init__()
        self.group = EdgeMLPConv(channels, [channels], k=k)
        self.pos_lin = Linear(3, channels)
        self.attention = TokenAttention(channels, heads)

    def forward(
        self,
        x: Tensor,
        pos: Tensor | Geometry,
        batch: Tensor | None = None,
        *,
        sizes: Sequence[int] | None = None,
    ) -> Tensor:
        (geometry, x), _ = read_points(self.group.in_channels, x, pos, batch, sizes)
        quarters = [(size + 3) // 4 for size in geometry.layout.sizes]
        samples, index = geometry.shared("quarter", lambda: geometry.sample(quarters))
        tokens = self.group((x, x[index]), (geometry, samples)) + self.pos_lin(samples.pos)
        return samples.interpolate(self.attention(tokens, samples.layout), geometry)
