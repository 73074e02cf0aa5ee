"""The maximum over neighbours, which stores nothing for an edge."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...execution import on_device_of

_VALUES_AT_ONCE = 512


def gather_max(x: Tensor, index: Tensor, mask: Tensor, offset_term: Any = None) -> Tensor:
    return _GatherMax.apply(x, index, mask, *(offset_term or (None, None, None)))


class _GatherMax(torch.autograd.Function):
    """The backward pass needs only the row that won each channel, and its offset."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, index: Tensor, mask: Tensor, pos: Any, query: Any, weight: Any
    ) -> Tensor:
        (count, k), width = index.shape, x.size(1)
        out = x.new_empty(count, width)
        learns, has_offsets = any(ctx.needs_input_grad), weight is not None
        winners = torch.empty_like(out, dtype=torch.long) if learns else None
        offsets = x.new_empty(3, count, width) if learns and has_offsets else None
        term = [part.contiguous() if has_offsets else None for part in (pos, query, weight)]
        if out.numel():
            channels = min(triton.next_power_of_2(width), 32)
            queries = _VALUES_AT_ONCE // channels
            with on_device_of(x):
                maximum_kernel[triton.cdiv(count, queries), triton.cdiv(width, channels)](
                    x.contiguous(), index.contiguous(), mask.contiguous(), *term,
                    out, winners, offsets, count, k, width, QUERIES=queries, CHANNELS=channels,
                )  # fmt: skip
        ctx.save_for_backward(winners, offsets, mask)
        ctx.shape = x.shape
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        winners, offsets, mask = ctx.saved_tensors
        grad = grad.where(mask.any(1, keepdim=True), 0)
        grad_x = grad.new_zeros(ctx.shape).scatter_add_(0, winners, grad)
        return grad_x, None, None, None, None, None if offsets is None else (offsets * grad).sum(1)


@triton.jit(do_not_specialize=["count"])
def maximum_kernel(
    x: tl.tensor,
    index: tl.tensor,
    mask: tl.tensor,
    pos: tl.tensor,
    query: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    winners: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    k: tl.tensor,
    width: tl.tensor,
    QUERIES: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    q = (tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES))[:, None]
    c = (tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS))[None, :]
    live = (q < count) & (c < width)
    best = tl.zeros((QUERIES, CHANNELS), x.dtype.element_ty)
    winner = tl.full((QUERIES, CHANNELS), -1, tl.int64)
    for slot in range(k):
        real = tl.load(mask + q * k + slot, q < count, 0) != 0
        row = tl.load(index + q * k + slot, real, 0)
        value = tl.load(x + row * width + c, real & live, 0)
        if weight is not None:
            for axis in tl.static_range(3):
                offset = _offset(pos, query, row, q, axis, real).to(value.dtype)
                value += offset * tl.load(weight + axis * width + c, c < width, 0).to(value.dtype)
        is_first_nan = (value != value) & (best == best)
        wins = real & ((winner < 0) | (value > best) | is_first_nan)
        best, winner = tl.where(wins, value, best), tl.where(wins, row, winner)

    tl.store(out + q * width + c, best, live)
    if winners is not None:
        tl.store(winners + q * width + c, tl.maximum(winner, 0), live)
    if offsets is not None:
        for axis in tl.static_range(3):
            offset = _offset(pos, query, winner, q + 0 * c, axis, live & (winner >= 0))
            tl.store(offsets + (axis * count.to(tl.int64) + q) * width + c, offset, live)


@triton.jit
def _offset(
    pos: tl.tensor,
    query: tl.tensor,
    row: tl.tensor,
    q: tl.tensor,
    axis: tl.constexpr,
    real: tl.tensor,
):
    return tl.load(pos + 3 * row + axis, real, 0) - tl.load(query + 3 * q + axis, real, 0)
