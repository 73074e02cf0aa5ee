"""The pyramid's layers for inference on a CPU, each in one pass over its rows.

The kernels are imported inside the functions, since a GPU needs no Numba.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..execution import runs_eagerly_on_cpu
from ..grid import GridCells
from ..precision import autocasts_on_cpu
from .dispatch import can_fuse
from .mlp import LinearNormReLU, folded_weights
from .norm import Norm, scale_and_shift


def infers_on_cpu(norm: Norm, *inputs: Tensor) -> bool:
    """Whether no gradient is wanted, ``norm`` is a fixed map, and the inputs are in its type."""
    return (
        not (torch.is_grad_enabled() or autocasts_on_cpu())
        and isinstance(norm, nn.BatchNorm1d)
        and not norm.training
        and can_fuse(norm)
        and all(runs_eagerly_on_cpu(x) and x.dtype == norm.weight.dtype for x in inputs)
        and inputs[0].element_size() >= 4
    )


def fixed_map(norm: Norm) -> tuple[Tensor, Tensor]:
    """The scale and the shift that ``norm`` applies in evaluation."""
    return scale_and_shift(norm, norm.running_mean, norm.running_var)


def fused_embedding(layer: LinearNormReLU, parts: Sequence[Tensor]) -> Tensor:
    """Equals ``layer(cat(parts, 1))``, for up to three parts."""
    from ..kernels.cpu.scenes.dense import affine

    weight, shift = folded_weights(layer)
    assert shift is not None
    return affine(parts, weight.T, shift, relu=True)


def fused_residual_mlp(block: Any, x: Tensor, update: Tensor) -> Tensor:
    """Equals ``y + block.narrow(block.widen(y))``, where y is ``x + update``."""
    from ..kernels.cpu.scenes.dense import residual_mlp

    weight, shift = folded_weights(block.widen)
    assert shift is not None
    return residual_mlp(x, update, weight.T, shift, block.narrow.weight.T)


def fused_upsample(layer: Any, coarse: Tensor, skip: Tensor, cells: GridCells) -> Tensor:
    """Equals ``layer.norm(skip + cells.to_points(layer.lin(coarse))).relu()``."""
    from ..kernels.cpu.scenes.dense import affine

    scale, shift = fixed_map(layer.norm)
    per_cell = affine([coarse], layer.lin.weight.T * scale, shift)
    return affine([skip], scale.diag(), per_cell, cells.inverse, relu=True)
