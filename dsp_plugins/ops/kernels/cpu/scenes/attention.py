"""``MetricAttention``'s attention among tokens, and the points' distances to what it attends to.

A head's sixteen channels are one vector. The graph is that of a search, so its padding comes last.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..runtime import as_array, kernel, run_threaded
from ..simd import WIDTH, exp, load, maximum, multiply_add, select, splat, store, total

_QUERY, _KEY, _VALUE = range(3)
_SCALE = WIDTH**-0.5


class TokenAttention(torch.autograd.Function):
    """Takes ``qkv`` (T, 3, heads, 16) and ``decay`` (heads, 2), and returns two weighted sums.

    They are of the neighbours' values, (T, heads, 16), and of their offsets, (T, heads, 3).
    """

    @staticmethod
    def forward(
        ctx: Any, qkv: Tensor, decay: Tensor, pos: Tensor, index: Tensor, mask: Tensor, unit: float
    ) -> tuple[Tensor, Tensor]:
        tokens, heads, k = len(qkv), len(decay), index.size(1)
        values, attended = qkv.new_empty(tokens, heads, WIDTH), qkv.new_empty(tokens, heads, 3)
        saved = (
            qkv,
            index,
            qkv.new_empty(tokens, k, 3),
            qkv.new_empty(tokens, heads, k),
            mask.sum(1),
        )
        arrays = map(as_array, (*saved, decay, pos, values, attended))
        run_threaded(_attend, tokens, 100 * heads * index.numel(), 1 / unit, *arrays)
        ctx.save_for_backward(*saved)
        return values, attended

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_values: Tensor, grad_attended: Tensor) -> tuple[Tensor | None, ...]:
        qkv, _, _, weights, _ = saved = ctx.saved_tensors
        grads = qkv.new_zeros(qkv.shape), qkv.new_zeros(qkv.size(2), 2)
        arrays = map(as_array, (*saved, grad_values, grad_attended, *grads))
        run_threaded(_gradients, qkv.size(2), 100 * weights.numel(), *arrays)
        return *grads, None, None, None, None


def distances_to_attended(
    pos: Tensor, token: Tensor, centroids: Tensor, attended: Tensor, unit: float, softening: float
) -> Tensor:
    """Returns (P, 2 · heads): each point's heights, then its horizontal distances."""
    out = attended.new_empty(len(pos), 2 * attended.size(1))
    arrays = map(as_array, (pos, token, centroids, attended, out))
    run_threaded(_distances, len(pos), 20 * out.numel(), 1 / unit, softening, *arrays)
    return out


@kernel(inline="always")
def _at(token: int, part: int, head: int, heads: int) -> int:
    return ((token * 3 + part) * heads + head) * WIDTH


@kernel(error_model="numpy")
def _attend(
    start: int,
    stop: int,
    per_unit: float,
    qkv: np.ndarray,
    index: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    decay: np.ndarray,
    pos: np.ndarray,
    values: np.ndarray,
    attended: np.ndarray,
) -> None:
    heads, number = len(decay), qkv.dtype.type
    for token in range(start, stop):
        t = np.uint64(token)
        slots = range(np.uint64(counts[t]))
        for slot in slots:
            for axis in range(3):
                gap = pos[np.uint64(index[t, slot]), axis] - pos[t, axis]
                offsets[t, slot, axis] = gap * per_unit
        for head in range(heads):
            query = load(qkv, _at(token, _QUERY, head, heads), WIDTH) * splat(qkv, _SCALE)
            peak = number(-np.inf)
            for slot in slots:
                x, y, z = offsets[t, slot, 0], offsets[t, slot, 1], offsets[t, slot, 2]
                logit = total(query * load(qkv, _at(index[t, slot], _KEY, head, heads), WIDTH))
                logit -= decay[head, 0] * (x * x + y * y) + decay[head, 1] * z * z
                weights[t, head, slot], peak = logit, max(peak, logit)
            masses, first = splat(qkv, 0), (token * heads + head) * index.shape[1]
            for at in range(first, first + counts[t], WIDTH):
                rest = min(first + counts[t] - at, WIDTH)
                logits = load(weights, at, rest) - splat(qkv, peak)
                # The floor keeps out subnormal numbers, which are slow to multiply.
                powers = exp(maximum(splat(qkv, -40), logits))
                powers = select((1 << rest) - 1, powers, splat(qkv, 0))
                store(weights, at, min(first + index.shape[1] - at, WIDTH), powers)
                masses = masses + powers
            value, share = splat(qkv, 0), number(1) / total(masses)
            x = y = z = number(0)
            for slot in slots:
                weight = weights[t, head, slot] = weights[t, head, slot] * share
                other = load(qkv, _at(index[t, slot], _VALUE, head, heads), WIDTH)
                value = multiply_add(splat(qkv, weight), other, value)
                x, y = x + weight * offsets[t, slot, 0], y + weight * offsets[t, slot, 1]
                z += weight * offsets[t, slot, 2]
            store(values, (token * heads + head) * WIDTH, WIDTH, value)
            attended[t, head, 0], attended[t, head, 1], attended[t, head, 2] = x, y, z


@kernel()
def _gradients(
    start: int,
    stop: int,
    qkv: np.ndarray,
    index: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    grad_values: np.ndarray,
    grad_attended: np.ndarray,
    grad_qkv: np.ndarray,
    grad_decay: np.ndarray,
) -> None:
    """Handles the heads from ``start`` to ``stop``, so that no two threads write one value."""
    heads, grad_weights = len(grad_decay), np.empty(index.shape[1])
    for head in range(start, stop):
        horizontal = vertical = 0.0
        for t in range(len(qkv)):
            grad, mean = load(grad_values, (t * heads + head) * WIDTH, WIDTH), 0.0
            for slot in range(counts[t]):
                at, weight = _at(index[t, slot], _VALUE, head, heads), weights[t, head, slot]
                grad_weight = total(grad * load(qkv, at, WIDTH))
                for axis in range(3):
                    grad_weight += grad_attended[t, head, axis] * offsets[t, slot, axis]
                grad_weights[slot], mean = grad_weight, mean + weight * grad_weight
                store(grad_qkv, at, WIDTH, splat(qkv, weight) * grad + load(grad_qkv, at, WIDTH))
            query, grad_query = load(qkv, _at(t, _QUERY, head, heads), WIDTH), splat(qkv, 0)
            for slot in range(counts[t]):
                grad_logit = weights[t, head, slot] * (grad_weights[slot] - mean)
                at, factor = _at(index[t, slot], _KEY, head, heads), splat(qkv, grad_logit * _SCALE)
                grad_query = multiply_add(factor, load(qkv, at, WIDTH), grad_query)
                store(grad_qkv, at, WIDTH, factor * query + load(grad_qkv, at, WIDTH))
                horizontal -= grad_logit * (offsets[t, slot, 0] ** 2 + offsets[t, slot, 1] ** 2)
                vertical -= grad_logit * offsets[t, slot, 2] ** 2
            store(grad_qkv, _at(t, _QUERY, head, heads), WIDTH, grad_query)
        grad_decay[head, 0], grad_decay[head, 1] = horizontal, vertical


@kernel()
def _distances(
    start: int,
    stop: int,
    per_unit: float,
    softening: float,
    pos: np.ndarray,
    token: np.ndarray,
    centroids: np.ndarray,
    attended: np.ndarray,
    out: np.ndarray,
) -> None:
    heads = attended.shape[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        t = np.uint64(token[i])
        x, y = (pos[i, 0] - centroids[t, 0]) * per_unit, (pos[i, 1] - centroids[t, 1]) * per_unit
        z = (pos[i, 2] - centroids[t, 2]) * per_unit
        for head in range(heads):
            a, b = x - attended[t, head, 0], y - attended[t, head, 1]
            out[i, head] = z - attended[t, head, 2]
            out[i, heads + head] = math.sqrt(a * a + b * b + softening)
