"""For each edge, a weighted sum of M rows of a table, without an edges × M × C tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...precision import at_least_float32
from ..registration import operator
from .runtime import as_array, check_rows, kernel, run_threaded
from .simd import WIDTH, load, multiply_add, prefetch, splat, store, total

_EDGES_AHEAD = 4  # How far ahead the rows of edges are prefetched.


def mix_rows(tables: Sequence[Tensor], rows: Sequence[Tensor], weight: Tensor) -> Tensor:
    tables = [at_least_float32(table) for table in tables]
    return _MixRows.apply(weight.to(tables[0].dtype), *tables, *(row.long() for row in rows))


class _MixRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, *terms: Tensor) -> Tensor:
        ctx.save_for_backward(weight, *terms)
        return mix_forward(weight, list(terms[: len(terms) // 2]), list(terms[len(terms) // 2 :]))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, *terms = ctx.saved_tensors
        count = len(terms) // 2
        return (*mix_backward(grad, weight, terms[:count], terms[count:]), *[None] * count)


def _output(weight: Tensor, tables: list[Tensor], rows: list[Tensor]) -> Tensor:
    return weight.new_empty(weight.size(0), tables[0].size(2))


def _gradients(
    grad: Tensor, weight: Tensor, tables: list[Tensor], rows: list[Tensor]
) -> list[Tensor]:
    return [x.new_zeros(x.shape) for x in (weight, *tables)]


@operator("(Tensor weight, Tensor[] tables, Tensor[] rows) -> Tensor", _output)
def mix_forward(weight: Tensor, tables: list[Tensor], rows: list[Tensor]) -> Tensor:
    out = _output(weight, tables, rows)
    for table, row in zip(tables, rows, strict=True):
        check_rows(row, (len(weight),), table, (weight.size(1), out.size(1)))
    for term, (table, row) in enumerate(zip(tables, rows, strict=True)):
        arrays = *_edges_by_row(as_array(row), len(table)), *map(as_array, (weight, table, out))
        run_threaded(_mix, len(table), weight.numel() * out.size(1), term > 0, *arrays)
    return out


@operator("(Tensor grad, Tensor weight, Tensor[] tables, Tensor[] rows) -> Tensor[]", _gradients)
def mix_backward(
    grad: Tensor, weight: Tensor, tables: list[Tensor], rows: list[Tensor]
) -> list[Tensor]:
    grad_weight, *grad_tables = grads = _gradients(grad, weight, tables, rows)
    shared = [as_array(x) for x in (grad, weight, grad_weight)]
    work = weight.numel() * grad.size(1)
    for table, row, grad_table in zip(tables, rows, grad_tables, strict=True):
        edges = _edges_by_row(as_array(row), len(table))
        arrays = map(as_array, (table, grad_table))
        run_threaded(_mix_gradients, len(table), work, *edges, *shared, *arrays)
    return grads


@kernel()
def _edges_by_row(row: np.ndarray, num_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of the edges, and where each row's edges begin in it.

    A table's row is M times as large as an edge's, so it is the one that should stay in the cache.
    """
    ptr = np.zeros(num_rows + 2, np.int64)
    for edge in range(len(row)):
        ptr[row[edge] + 2] += 1
    ptr = ptr.cumsum()
    order = np.zeros(len(row) + _EDGES_AHEAD, np.int64)
    for edge in range(len(row)):
        order[ptr[row[edge] + 1]] = edge
        ptr[row[edge] + 1] += 1
    return order, ptr


@kernel(inline="always")
def _prefetch_row(x: np.ndarray, row: int) -> None:
    for c in range(0, x.shape[1], WIDTH):
        prefetch(x, row * x.shape[1] + c)


@kernel()
def _mix(
    start: int,
    stop: int,
    adds: bool,
    order: np.ndarray,
    ptr: np.ndarray,
    weight: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes, or ``adds``, the term of the edges that read rows ``start`` to ``stop``."""
    mixes, channels = weight.shape[1], out.shape[1]
    for row in range(start, stop):
        for place in range(ptr[row], ptr[row + 1]):
            edge = order[place]
            _prefetch_row(weight, order[place + _EDGES_AHEAD])
            _prefetch_row(out, order[place + _EDGES_AHEAD])
            for c in range(0, channels, 2 * WIDTH):  # Two sums at once hide each other's latency.
                own, rest = edge * channels + c, channels - c
                a = b = splat(out, 0)
                for m in range(mixes):
                    w = splat(out, weight[np.uint64(edge), np.uint64(m)])
                    at = (row * mixes + m) * channels + c
                    a = multiply_add(w, load(table, at, rest), a)
                    b = multiply_add(w, load(table, at + WIDTH, rest - WIDTH), b)
                if adds:
                    a, b = a + load(out, own, rest), b + load(out, own + WIDTH, rest - WIDTH)
                store(out, own, rest, a)
                store(out, own + WIDTH, rest - WIDTH, b)


@kernel()
def _mix_gradients(
    start: int,
    stop: int,
    order: np.ndarray,
    ptr: np.ndarray,
    grad: np.ndarray,
    weight: np.ndarray,
    grad_weight: np.ndarray,
    table: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    """Adds the gradients for rows ``start`` to ``stop`` only, so no two threads write one row."""
    mixes, channels = weight.shape[1], grad.shape[1]
    for row in range(start, stop):
        for place in range(ptr[row], ptr[row + 1]):
            edge = order[place]
            for array in (grad, weight, grad_weight):
                _prefetch_row(array, order[place + _EDGES_AHEAD])
            for m in range(mixes):
                w, dot = splat(grad, weight[np.uint64(edge), np.uint64(m)]), splat(grad, 0)
                for c in range(0, channels, WIDTH):
                    at, rest = (row * mixes + m) * channels + c, channels - c
                    g = load(grad, edge * channels + c, rest)
                    dot = multiply_add(g, load(table, at, rest), dot)
                    store(grad_table, at, rest, multiply_add(w, g, load(grad_table, at, rest)))
                grad_weight[np.uint64(edge), np.uint64(m)] += total(dot)
