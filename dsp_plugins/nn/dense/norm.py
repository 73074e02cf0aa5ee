"""Batch normalisation over the rows of a packed batch."""

from torch import Tensor, nn
from torch.nn import functional as F

from ...ops.fused.dispatch import can_fuse, fusable
from ...ops.fused.mlp import fused_norm_linear
from ...ops.fused.norm import fused_batch_norm


@fusable
class BatchNorm(nn.BatchNorm1d):
    """A ``BatchNorm1d`` that also trains on one row or none, by using its running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if can_fuse(self):
            return fused_batch_norm(self, x)
        if len(x) > 1:
            return super().forward(x)
        mean, var = self.running_mean, self.running_var
        return F.batch_norm(x, mean, var, self.weight, self.bias, eps=self.eps)


def norm_relu(norm: nn.Module, x: Tensor) -> Tensor:
    return fused_batch_norm(norm, x, relu=True) if can_fuse(norm) else norm(x).relu()


def norm_linear(norm: nn.Module, lin: nn.Module, x: Tensor) -> Tensor:
    return fused_norm_linear(norm, lin, x) if can_fuse(norm) and can_fuse(lin) else lin(norm(x))
