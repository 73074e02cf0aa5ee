"""Attention within each cloud of a packed batch, on many clouds at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..execution import worth_padding
from ..layout import Layout, dense_runs, join_runs
from ..precision import at_least_float32, without_autocast


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    layout: Layout,
    key_layout: Layout | None = None,
) -> Tensor:
    """Equals ``softmax(Q @ K.T / √d) @ V`` for each cloud, and each head of width d.

    The tensors are packed as (rows, C). Keys and values follow ``key_layout`` if it is given.
    """
    key_layout = key_layout or layout
    if worth_padding(query, layout, key_layout):
        real = key_layout.pad(key.new_ones(len(key), dtype=torch.bool))[:, None, None]
        padded = (layout.pad(query), key_layout.pad(key), key_layout.pad(value))
        return layout.unpad(_attend_dense(padded, heads, real))
    groups = dense_runs((query, layout), (key, key_layout), (value, key_layout))
    return join_runs([_attend_dense(group, heads).flatten(0, 1) for group in groups], query)


def fused_channel_attention(qkv: Tensor, heads: int, layout: Layout, *, mean: bool) -> Tensor:
    """Equals ``v @ softmax(q.T @ k / √d).T`` for each cloud, and each head of width d.

    ``qkv`` is q ‖ k ‖ v. With ``mean``, ``q.T @ k`` is divided by the cloud's number of points.
    """
    wide = at_least_float32(qkv)
    with without_autocast(qkv.device):  # A sum over a whole cloud overflows float16.
        if worth_padding(qkv, layout):  # Rows of zeros add nothing to the sum.
            sizes = layout.ptr.diff()[:, None, None, None] if mean else None
            return layout.unpad(_mix_channels(layout.pad(wide), heads, sizes)).to(qkv.dtype)
        outputs = [
            _mix_channels(clouds, heads, max(1, clouds.size(1)) if mean else None).flatten(0, 1)
            for (clouds,) in dense_runs((wide, layout))
        ]
    return join_runs(outputs, qkv[:, : qkv.size(1) // 3]).to(qkv.dtype)


def _attend_dense(qkv: tuple[Tensor, ...], heads: int, mask: Tensor | None = None) -> Tensor:
    if not qkv[0].size(1) or not qkv[1].size(1):
        return torch.zeros_like(qkv[0])
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in qkv)
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


def _mix_channels(qkv: Tensor, heads: int, divisor: Tensor | int | None) -> Tensor:
    q, k, v = qkv.unflatten(2, (3, heads, -1)).transpose(1, 3).unbind(2)
    affinity = q.mT @ k / math.sqrt(q.size(3))
    if divisor is not None:
        affinity = affinity / divisor
    return (v @ _softmax_without_subnormals(affinity).mT).transpose(1, 2).flatten(2)


def _softmax_without_subnormals(affinity: Tensor) -> Tensor:
    """A softmax whose weights are at least ε² times the largest, a change that rounding hides.

    Saturated weights, and their gradients, would be subnormal: x86 multiplies those very slowly.
    """
    floor = affinity.detach().amax(-1, keepdim=True) + 2 * math.log(torch.finfo(affinity.dtype).eps)
    return affinity.clamp(min=floor).softmax(-1)
