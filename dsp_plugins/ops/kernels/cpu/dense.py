"""Narrow linear maps for inference, with what precedes and follows them done in the same pass.

At a few dozen channels, moving rows through memory takes longer than multiplying them. These
kernels finish a chunk of rows while it is in the fastest cache.
Unless a function says otherwise, weights are (inputs, outputs).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .runtime import as_array, kernel, run_threaded
from .simd import WIDTH, load, maximum, multiply_add, prefetch, splat, store, stream
from .softmax import softmax_rows

_CHUNK = 48


def affine(
    parts: Sequence[Tensor],
    weight: Tensor,
    shift: Tensor,
    index: Tensor | None = None,
    *,
    relu: bool = False,
) -> Tensor:
    """Equals ``cat(parts, 1) @ weight + shift``. With an ``index``, it adds ``shift[index]``."""
    out = weight.new_empty(len(parts[0]), weight.size(1))
    rows = np.empty(0, np.int64) if index is None else as_array(index)
    # Always three parts, so that the kernel is compiled only once.
    inputs = [as_array(part) for part in parts]
    inputs += [np.empty((len(out), 0), inputs[0].dtype)] * (3 - len(parts))
    arrays = tuple(inputs), as_array(weight), as_array(shift).reshape(-1), rows, out.numpy()
    run_threaded(_affine, len(out), len(out) * weight.numel() // 4, relu, *arrays)
    return out


def residual_mlp(x: Tensor, update: Tensor, widen: Tensor, shift: Tensor, narrow: Tensor) -> Tensor:
    """Equals ``y + (y @ widen + shift).relu() @ narrow``, where y is ``x + update``."""
    out = x.new_empty(x.shape)
    arrays = map(as_array, (x, update, widen, shift, narrow, out))
    run_threaded(_residual_mlp, len(x), len(x) * widen.numel() // 2, *arrays)
    return out


def softmax_of_mlp(x: Tensor, maps: Sequence[tuple], index: Tensor | None = None) -> Tensor:
    """Applies each ``F.linear(x, weight, bias)`` in turn, with ReLU between them, then a softmax.

    With an ``index``, the first bias is a table, and each row adds ``bias[index]``.
    """
    (_, first_bias), *others = maps
    widths = np.array([x.size(1), *(len(weight) for weight, _ in maps)])
    weights = torch.cat([weight.T.flatten() for weight, _ in maps])
    biases = torch.cat([bias for _, bias in others])
    rows = np.empty(0, np.int64) if index is None else as_array(index)
    out = x.new_empty(len(x), widths[-1])
    arrays = map(as_array, (x, weights, first_bias.flatten(), biases, out))
    run_threaded(_softmax_of_mlp, len(x), len(x) * len(weights) // 2, widths, rows, *arrays)
    return out


@kernel()
def _softmax_of_mlp(
    start: int,
    stop: int,
    widths: np.ndarray,
    index: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    first_bias: np.ndarray,
    biases: np.ndarray,
    out: np.ndarray,
) -> None:
    buffers = np.empty((2, _CHUNK * widths[1:].max()), x.dtype)
    for first in range(start, stop, _CHUNK):
        end = min(first + _CHUNK, stop)
        rows, weight_at, bias_at = x[first:end], 0, 0
        for layer in range(len(widths) - 1):
            inputs, outputs = widths[layer], widths[layer + 1]
            result = buffers[layer % 2, : len(rows) * outputs].reshape(len(rows), outputs)
            if layer:
                _fill(result, biases[bias_at:], index[:0])
                bias_at += outputs
            else:
                _fill(result, first_bias, index[first:end])
            weight = weights[weight_at : weight_at + inputs * outputs].reshape(inputs, outputs)
            _add_product(rows, weight, result, layer < len(widths) - 2)
            rows, weight_at = result, weight_at + weight.size
        softmax_rows(np.int64(0), len(rows), rows, out[first:end])


@kernel()
def _fill(out: np.ndarray, shift: np.ndarray, index: np.ndarray) -> None:
    """Sets each row of ``out`` to the start of ``shift`` or, given one, to ``shift[index]``."""
    channels = out.shape[1]
    for row in range(len(out)):
        source = index[row] * channels if len(index) else 0
        for c in range(0, channels, WIDTH):
            store(out, row * channels + c, channels - c, load(shift, source + c, channels - c))


@kernel()
def _affine(
    start: int,
    stop: int,
    relu: bool,
    parts: tuple[np.ndarray, ...],
    weight: np.ndarray,
    shift: np.ndarray,
    index: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(start, stop, _CHUNK):
        end = min(first + _CHUNK, stop)
        _fill(out[first:end], shift, index[first:end])
        done = np.int64(0)
        for part in parts:
            after = done + part.shape[1]
            if after > done:
                activate = relu & (after == len(weight))
                _add_product(part[first:end], weight[done:after], out[first:end], activate)
            done = after


@kernel()
def _residual_mlp(
    start: int,
    stop: int,
    x: np.ndarray,
    update: np.ndarray,
    widen: np.ndarray,
    shift: np.ndarray,
    narrow: np.ndarray,
    out: np.ndarray,
) -> None:
    channels, width = widen.shape
    hidden, no_index = np.empty((_CHUNK, width), x.dtype), np.empty(0, np.int64)
    for first in range(start, stop, _CHUNK):
        end = min(first + _CHUNK, stop)
        for at in range(first * channels, end * channels, WIDTH):
            rest = end * channels - at
            store(out, at, rest, stream(x, at, rest) + stream(update, at, rest))
        _fill(hidden, shift, no_index)
        _add_product(out[first:end], widen, hidden[: end - first], np.bool_(True))
        _add_product(hidden[: end - first], narrow, out[first:end], np.bool_(False))


@kernel()
def _add_product(x: np.ndarray, weight: np.ndarray, out: np.ndarray, relu: bool) -> None:
    """Adds ``x @ weight`` to ``out``. Six rows' sums stay in registers, even with AVX2."""
    channels, last = out.shape[1], len(out) - 1
    floor = splat(out, 0 if relu else -np.inf)
    for first in range(0, len(out), 6):
        for at in range(first * len(weight), (first + 6) * len(weight), WIDTH):
            prefetch(x, at + _CHUNK * len(weight))
        for at in range(first * channels, (first + 6) * channels, WIDTH):
            prefetch(out, at + _CHUNK * channels)
        # Past the end, the last row is computed and written several times.
        r0, r1, r2 = first, min(first + 1, last), min(first + 2, last)
        r3, r4, r5 = min(first + 3, last), min(first + 4, last), min(first + 5, last)
        for c in range(0, channels, WIDTH):
            rest = channels - c
            s0, s1 = load(out, r0 * channels + c, rest), load(out, r1 * channels + c, rest)
            s2, s3 = load(out, r2 * channels + c, rest), load(out, r3 * channels + c, rest)
            s4, s5 = load(out, r4 * channels + c, rest), load(out, r5 * channels + c, rest)
            for i in range(len(weight)):
                w = load(weight, i * channels + c, rest)
                s0 = multiply_add(splat(out, x[np.uint64(r0), i]), w, s0)
                s1 = multiply_add(splat(out, x[np.uint64(r1), i]), w, s1)
                s2 = multiply_add(splat(out, x[np.uint64(r2), i]), w, s2)
                s3 = multiply_add(splat(out, x[np.uint64(r3), i]), w, s3)
                s4 = multiply_add(splat(out, x[np.uint64(r4), i]), w, s4)
                s5 = multiply_add(splat(out, x[np.uint64(r5), i]), w, s5)
            store(out, r0 * channels + c, rest, maximum(floor, s0))
            store(out, r1 * channels + c, rest, maximum(floor, s1))
            store(out, r2 * channels + c, rest, maximum(floor, s2))
            store(out, r3 * channels + c, rest, maximum(floor, s3))
            store(out, r4 * channels + c, rest, maximum(floor, s4))
            store(out, r5 * channels + c, rest, maximum(floor, s5))
