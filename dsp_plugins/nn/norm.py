"""Batch normalisation over packed rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class BatchNorm(nn.BatchNorm1d):
    """``BatchNorm1d`` that also trains on one row or none, by using its running statistics."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, x: Tensor) -> Tensor:
        if self.measures(len(x)):
            return super().forward(x)
        return F.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, False, 0.0, self.eps
        )

    def measures(self, num_rows: int) -> bool:
        """Whether a batch of that many rows is normalised by its own statistics."""
        return self.training and num_rows > 1

    def running_affine(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that this norm applies when it does not measure."""
        return self._affine(self.running_mean, self.running_var)

    def measured_affine(self, mean: Tensor, var: Tensor, num_rows: int) -> tuple[Tensor, Tensor]:
        """The scale and shift for a batch with these moments, which join the running ones."""
        with torch.no_grad():
            self.num_batches_tracked += 1
            rate = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
            self.running_mean += rate * (mean - self.running_mean)
            self.running_var += rate * (var * (num_rows / (num_rows - 1)) - self.running_var)
        return self._affine(mean, var)

    def _affine(self, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.weight * torch.rsqrt(var + self.eps)
        return scale, self.bias - mean * scale
