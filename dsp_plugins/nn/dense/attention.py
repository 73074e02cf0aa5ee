"""Multi-head attention among the tokens of each cloud."""

from torch import Tensor, nn

from ...ops import Layout
from ...ops.fused.attention import attend
from ..layer import Layer
from ..limits import check_heads
from .linear import Linear


class TokenAttention(Layer):
    """T + softmax(QKᵀ/√d) V, where Q ‖ K ‖ V = Lin(LayerNorm(T)): DSPoint's eq. 4.

    It has no output projection.
    """

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        check_heads(channels, heads)
        self.heads = heads
        self.norm = nn.LayerNorm(channels)
        self.qkv = Linear(channels, 3 * channels)

    def forward(self, tokens: Tensor, layout: Layout) -> Tensor:
        query, key, value = self.qkv(self.norm(tokens)).chunk(3, 1)
        return tokens + attend(query, key, value, self.heads, layout)
