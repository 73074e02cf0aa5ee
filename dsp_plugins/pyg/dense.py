"""PyG's per-point layers and pooling, with the same parameters and results, faster on a CPU."""

from typing import Any

import torch_geometric.nn as geometric
from torch import Tensor

from ..ops import Layout, segment_max
from ..ops.fused.linear import linear
from .fused_network import mlp_modules, run_steps, steps_of, suits_fused_forms


class Linear(geometric.Linear):
    """PyG's ``Linear``, with the same arguments."""

    replaces = geometric.Linear

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias) if suits_fused_forms(x) else super().forward(x)


class MLP(geometric.MLP):
    """PyG's ``MLP``, with the same arguments.

    Example:
        >>> import torch
        >>> MLP([3, 64, 128])(torch.rand(10, 3)).shape
        torch.Size([10, 128])
    """

    replaces = geometric.MLP

    def forward(
        self,
        x: Tensor,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        return_emb: bool | None = None,
    ) -> Any:
        if suits_fused_forms(x) and return_emb is None and not self.supports_norm_batch:
            return run_steps(steps_of(*mlp_modules(self)), x)
        return super().forward(x, batch, batch_size, return_emb)


def global_max_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """Takes the maximum of each cloud's features, and gives zeros for an empty cloud.

    Args:
        x: (P, C) features.
        batch: (P,) the cloud of each point, or ``None`` for one cloud.
        size: The number of clouds. By default it is read from ``batch``.
    """
    if batch is not None and suits_fused_forms(x) and (batch.diff() >= 0).all():
        layout = Layout.of(x, batch)
        if size is None or size >= layout.num_clouds:
            return segment_max(x, layout.extended(size or 0))
    return geometric.global_max_pool(x, batch, size)
