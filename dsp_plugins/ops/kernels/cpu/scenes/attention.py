"""The two products of attention among neighbours. Each is the gradient of the other."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..runtime import as_array, kernel, run_threaded
from ..simd import WIDTH, load, multiply_add, splat, store, total


def neighbour_dots(query: Tensor, key: Tensor, index: Tensor) -> Tensor:
    return _Dots.apply(query, key, index)


def neighbour_sums(weight: Tensor, value: Tensor, index: Tensor) -> Tensor:
    return _Sums.apply(weight, value, index)


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(query, key, index)
        out = query.new_empty(*query.shape[:2], index.size(1))
        _run(_dots, len(index), out, query, key, index)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        query, key, index = ctx.saved_tensors
        return neighbour_sums(grad, key, index), _scattered(grad, query, key, index), None


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, value: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(weight, value, index)
        out = value.new_empty(len(index), *value.shape[1:])
        _run(_sums, len(index), weight, out, value, index)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, value, index = ctx.saved_tensors
        return neighbour_dots(grad, value, index), _scattered(weight, grad, value, index), None


def _scattered(per_edge: Tensor, per_query: Tensor, like: Tensor, index: Tensor) -> Tensor:
    out = like.new_zeros(like.shape)
    _run(_scatter, like.size(1), per_edge, per_query, out, index)
    return out


def _run(function: Any, count: int, per_edge: Tensor, *others: Tensor) -> None:
    """Every kernel takes (Q, H, k), (Q, H, D) and (P, H, D) arrays, and fills one of them."""
    run_threaded(function, count, 32 * per_edge.numel(), *map(as_array, (per_edge, *others)))


@kernel()
def _dots(
    start: int, stop: int, out: np.ndarray, query: np.ndarray, key: np.ndarray, index: np.ndarray
) -> None:
    _, heads, width = key.shape
    for q in range(start, stop):
        for head in range(heads):
            for slot in range(index.shape[1]):
                own, other = q * heads + head, index[np.uint64(q), slot] * heads + head
                lanes = splat(key, 0)
                for c in range(0, width, WIDTH):
                    factor = load(query, own * width + c, width - c)
                    lanes = multiply_add(factor, load(key, other * width + c, width - c), lanes)
                out[np.uint64(q), head, slot] = total(lanes)


@kernel()
def _sums(
    start: int, stop: int, weight: np.ndarray, out: np.ndarray, value: np.ndarray, index: np.ndarray
) -> None:
    _, heads, width = value.shape
    for q in range(start, stop):
        for head in range(heads):
            for c in range(0, width, WIDTH):
                lanes = splat(value, 0)
                for slot in range(index.shape[1]):
                    row = load(
                        value, (index[np.uint64(q), slot] * heads + head) * width + c, width - c
                    )
                    lanes = multiply_add(splat(value, weight[np.uint64(q), head, slot]), row, lanes)
                store(out, (q * heads + head) * width + c, width - c, lanes)


@kernel()
def _scatter(
    start: int, stop: int, weight: np.ndarray, x: np.ndarray, out: np.ndarray, index: np.ndarray
) -> None:
    """Handles the heads from ``start`` to ``stop``, so that no two threads write one value."""
    _, heads, width = x.shape
    for head in range(start, stop):
        for q in range(len(index)):
            for c in range(0, width, WIDTH):
                row, rest = load(x, (q * heads + head) * width + c, width - c), width - c
                for slot in range(index.shape[1]):
                    at, factor = (index[q, slot] * heads + head) * width + c, weight[q, head, slot]
                    store(out, at, rest, multiply_add(splat(x, factor), row, load(out, at, rest)))
