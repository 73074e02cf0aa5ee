"""Multi-head attention within each cloud."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import InputError
from ..ops import Layout, dense_runs, join_runs
from ..ops.execution import worth_padding
from .layer import Layer, Linear


def check_heads(channels: int, heads: int) -> None:
    if heads < 1 or channels < 1 or channels % heads:
        raise InputError(f"heads={heads} must divide the {channels} channels that attend.")


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    layout: Layout,
    key_layout: Layout | None = None,
) -> Tensor:
    """softmax(QKᵀ/√d) V for each cloud and head, on packed (rows, C) tensors."""
    key_layout = key_layout or layout
    if worth_padding(query, layout, key_layout):
        real = key_layout.pad(key.new_ones(len(key), dtype=torch.bool))[:, None, None]
        padded = (layout.pad(query), key_layout.pad(key), key_layout.pad(value))
        return layout.unpad(_attend_dense(padded, heads, real))
    runs = dense_runs((query, layout), (key, key_layout), (value, key_layout))
    return join_runs([_attend_dense(run, heads).flatten(0, 1) for run in runs], query)


def _attend_dense(qkv: tuple[Tensor, ...], heads: int, mask: Tensor | None = None) -> Tensor:
    if not qkv[0].size(1) or not qkv[1].size(1):
        return torch.zeros_like(qkv[0])
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in qkv)
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


class TokenAttention(Layer):
    """T + attention(LayerNorm(T)), with no output projection: DSPoint's eq. 4."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        check_heads(channels, heads)
        self.heads = heads
        self.norm = nn.LayerNorm(channels)
        self.qkv = Linear(channels, 3 * channels)

    def forward(self, tokens: Tensor, layout: Layout) -> Tensor:
        query, key, value = self.qkv(self.norm(tokens)).chunk(3, 1)
        return tokens + attend(query, key, value, self.heads, layout)
