"""The pyramid's layers for inference on a CPU, each in one pass over its rows.

The kernels are imported inside the functions, since a GPU needs no Numba.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..grid import GridCells
from .mlp import LinearNormReLU, folded_weights
from .norm import fixed_map


def fused_embedding(layer: LinearNormReLU, parts: Sequence[Tensor]) -> Tensor:
    """Equals ``layer(cat(parts, 1))``, for up to three parts."""
    from ..kernels.cpu.dense import affine

    weight, shift = folded_weights(layer)
    assert shift is not None
    return affine(parts, weight.T, shift, relu=True)


def fused_residual_mlp(block: Any, x: Tensor, update: Tensor) -> Tensor:
    """Equals ``y + block.narrow(block.widen(y))``, where y is ``x + update``."""
    from ..kernels.cpu.dense import residual_mlp

    weight, shift = folded_weights(block.widen)
    assert shift is not None
    return residual_mlp(x, update, weight.T, shift, block.narrow.weight.T)


def fused_upsample(layer: Any, coarse: Tensor, skip: Tensor, cells: GridCells) -> Tensor:
    """Equals ``layer.norm(skip + cells.to_points(layer.lin(coarse))).relu()``."""
    from ..kernels.cpu.dense import affine

    scale, shift = fixed_map(layer.norm)
    per_cell = affine([coarse], layer.lin.weight.T * scale, shift)
    return affine([skip], scale.diag(), per_cell, cells.inverse, relu=True)
