"""Synchronised batch normalisation on a CPU, where PyTorch's own refuses to run."""

import torch
from mmengine.model import convert_sync_batchnorm
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn.modules.batchnorm import _BatchNorm


class CpuSyncBatchNorm(_BatchNorm):
    """Normalises (N, C, ...) inputs with the batch statistics of all processes together."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def _check_input_dim(self, x: Tensor) -> None:
        """Any number of axes may follow the channels."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        channels_last = x.movedim(1, -1)
        rows = channels_last.flatten(0, -2).double()  # The variance is a difference of large sums.
        sums = [rows.new_full(rows.shape[1:], len(rows)), rows.sum(0), rows.square().sum(0)]
        count, total, squares = all_reduce(torch.stack(sums))
        mean = total / count.clamp(min=1)
        variance = (squares / count.clamp(min=1) - mean.square()).clamp(min=0)
        if count[0] > 1:
            self._update_running_statistics(mean, variance * count / (count - 1))
        out = (channels_last - mean.float()) * (variance + self.eps).rsqrt().float()
        if self.affine:
            out = out * self.weight + self.bias
        return out.to(x.dtype).movedim(-1, 1)

    @torch.no_grad()
    def _update_running_statistics(self, mean: Tensor, variance: Tensor) -> None:
        self.num_batches_tracked += 1
        rate = 1 / int(self.num_batches_tracked) if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean.float(), rate)
        self.running_var.lerp_(variance.float(), rate)


def with_cpu_sync_norms(model: nn.Module, every_norm: bool) -> nn.Module:
    """Makes the model's ``SyncBatchNorm`` layers, or with ``every_norm`` all, work over gloo."""
    if every_norm:
        model = convert_sync_batchnorm(model)
    for parent in list(model.modules()):
        for name, norm in parent.named_children():
            if isinstance(norm, nn.SyncBatchNorm):
                replacement = CpuSyncBatchNorm(norm.num_features)
                vars(replacement).update(vars(norm))  # It takes over the parameters and settings.
                setattr(parent, name, replacement)
    return model
