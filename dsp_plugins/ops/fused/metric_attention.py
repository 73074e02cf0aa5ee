"""``MetricAttention`` on a CPU, without a key and a value for every pair of tokens."""

from typing import Any

from torch import Tensor

from ..execution import runs_eagerly_on_cpu
from ..grid import GridCells
from ..neighbours import Neighbours
from .norm import fixed_map


def fused_token_attention(
    layer: Any, qkv: Tensor, centroids: Tensor, graph: Neighbours
) -> tuple[Tensor, Tensor]:
    """Equals ``layer.attend(qkv, centroids, graph)``."""
    if not runs_eagerly_on_cpu(qkv):
        return layer.attend(qkv, centroids, graph)
    from ..kernels.cpu.scenes.attention import TokenAttention  # A GPU needs no Numba.

    decay = layer.log_decay.exp().to(qkv.dtype)
    return TokenAttention.apply(qkv, decay, centroids, graph.index, graph.mask, layer.unit)


def fused_readout(
    layer: Any, pos: Tensor, cells: GridCells, values: Tensor, attended: Tensor
) -> Tensor:
    """Equals ``layer.norm(layer.read(pos, cells.pos, values, attended, cells.to_points))``.

    It is for inference only.
    """
    from ..kernels.cpu.dense import affine
    from ..kernels.cpu.scenes.attention import distances_to_attended

    scale, shift = fixed_map(layer.norm)
    place = distances_to_attended(
        pos, cells.inverse, cells.pos, attended, layer.unit, layer.softening
    )
    return affine([place], layer.place_lin.weight.T * scale, values * scale + shift, cells.inverse)
