"""The linear map of each point's features."""

from torch import Tensor, nn

from ...ops.fused.dispatch import fusable
from ...ops.fused.linear import linear


@fusable
class Linear(nn.Linear):
    """An ``nn.Linear`` for inputs of shape (P, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
