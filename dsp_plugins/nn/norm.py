"""Batch normalisation over packed rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..ops.execution import runs_eagerly_on_cpu
from ..ops.precision import at_least_float32


class BatchNorm(nn.BatchNorm1d):
    """``BatchNorm1d`` that also trains on one row or none, by using its running statistics."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def forward(self, x: Tensor, mask: Tensor | None = None, relu: bool = False) -> Tensor:
        """Rows where the (P, 1) ``mask`` is false stay out of the statistics."""
        if not self.measures(len(x)):
            out = F.batch_norm(
                x, self.running_mean, self.running_var, self.weight, self.bias, False, 0.0, self.eps
            )
        elif mask is not None:
            out = self._masked(at_least_float32(x), mask).to(x.dtype)
        elif (
            runs_eagerly_on_cpu(x) and x.dtype == self.weight.dtype == at_least_float32(x[:0]).dtype
        ):
            from ..ops.kernels.cpu.norm import MeasuredNorm  # A GPU needs no Numba.

            out, mean, var = MeasuredNorm.apply(x, self.weight, self.bias, self.eps, relu)
            self._track(mean, var, len(x))
            return out
        else:
            out = super().forward(x)
        return out.relu_() if relu else out

    def measures(self, num_rows: int) -> bool:
        """Whether a batch of that many rows is normalised by its own statistics."""
        return self.training and num_rows > 1

    def running_affine(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that this norm applies when it does not measure."""
        return self._affine(self.running_mean, self.running_var)

    def measured_affine(self, mean: Tensor, var: Tensor, num_rows: int) -> tuple[Tensor, Tensor]:
        """The scale and shift for a batch with these moments, which join the running ones."""
        self._track(mean, var, num_rows)
        return self._affine(mean, var)

    def _masked(self, x: Tensor, mask: Tensor) -> Tensor:
        count = mask.sum().to(x.dtype)
        enough, count = count > 1, count.clamp(min=2)
        mean = (x * mask).sum(0) / count
        var = ((x - mean).square() * mask).sum(0) / count
        mean, var = mean.where(enough, self.running_mean), var.where(enough, self.running_var)
        self._track(mean, var, count, enough)
        scale, shift = self._affine(mean, var)
        return torch.addcmul(shift, x, scale)

    @torch.no_grad()
    def _track(
        self, mean: Tensor, var: Tensor, count: int | Tensor, counts: bool | Tensor = True
    ) -> None:
        self.num_batches_tracked += counts
        rate = 1 / self.num_batches_tracked.clamp(min=1) if self.momentum is None else self.momentum
        self.running_mean += rate * (mean - self.running_mean)
        self.running_var += rate * (var * (count / (count - 1)) - self.running_var) * counts

    def _affine(self, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.weight * torch.rsqrt(var + self.eps)
        return scale, torch.addcmul(self.bias, mean, scale, value=-1)


def norm_relu(norm: nn.Module, x: Tensor, mask: Tensor | None = None) -> Tensor:
    """ReLU after a :class:`BatchNorm`, or after the ``SyncBatchNorm`` that has replaced it."""
    if isinstance(norm, BatchNorm):
        return norm(x, mask, relu=True)
    if mask is None:
        return norm(x).relu_()
    return torch.zeros_like(x).index_put((mask[:, 0],), norm(x[mask[:, 0]]).relu_())
