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
from .simd import WIDTH, load, multiply_add, splat, store, total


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
    terms = (tuple(map(as_array, tables)), tuple(map(as_array, rows)))
    run_threaded(
        _mix, len(out), weight.numel() * out.size(1), as_array(weight), *terms, out.numpy()
    )
    return out


@operator("(Tensor grad, Tensor weight, Tensor[] tables, Tensor[] rows) -> Tensor[]", _gradients)
def mix_backward(
    grad: Tensor, weight: Tensor, tables: list[Tensor], rows: list[Tensor]
) -> list[Tensor]:
    grad_weight, *grad_tables = grads = _gradients(grad, weight, tables, rows)
    shared = [as_array(x) for x in (grad, weight, grad_weight)]
    work = weight.numel() * grad.size(1)
    for term in zip(tables, rows, grad_tables, strict=True):
        run_threaded(
            _mix_gradients, len(term[0]), work, *shared, *map(as_array, term), shares_per_thread=2
        )
    return grads


@kernel()
def _mix(
    start: int, stop: int, weight: np.ndarray, tables: tuple, rows: tuple, out: np.ndarray
) -> None:
    mixes, channels = weight.shape[1], out.shape[1]
    for edge in range(np.uint64(start), np.uint64(stop)):
        for c in range(0, channels, 2 * WIDTH):  # Two sums at once hide each other's latency.
            rest = channels - c
            a = b = splat(out, 0)
            for term in range(len(tables)):
                table, first = tables[term], rows[term][edge] * mixes * channels + c
                for m in range(mixes):
                    w, at = splat(out, weight[edge, m]), first + m * channels
                    a = multiply_add(w, load(table, at, rest), a)
                    b = multiply_add(w, load(table, at + WIDTH, rest - WIDTH), b)
            store(out, np.int64(edge) * channels + c, rest, a)
            store(out, np.int64(edge) * channels + c + WIDTH, rest - WIDTH, b)


@kernel()
def _mix_gradients(
    start: int,
    stop: int,
    grad: np.ndarray,
    weight: np.ndarray,
    grad_weight: np.ndarray,
    table: np.ndarray,
    row: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    """Adds the gradients for rows ``start`` to ``stop`` only, so no two threads write one row."""
    mixes, channels = weight.shape[1], grad.shape[1]
    for edge in range(len(row)):
        if start <= row[edge] < stop:
            for m in range(mixes):
                w, dot = splat(grad, weight[edge, m]), splat(grad, 0)
                first = (row[edge] * mixes + m) * channels
                for c in range(0, channels, WIDTH):
                    at, rest = first + c, channels - c
                    g = load(grad, edge * channels + c, rest)
                    dot = multiply_add(g, load(table, at, rest), dot)
                    store(grad_table, at, rest, multiply_add(w, g, load(grad_table, at, rest)))
                grad_weight[edge, m] += total(dot)
