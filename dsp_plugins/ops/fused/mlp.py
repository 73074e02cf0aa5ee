"""Stacks of linear map, batch norm and ReLU, with the norms folded into the weights."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..geometry import Geometry, Points
from ..pooling import Segments, linear_segment_max, segment_max
from ..precision import autocasts_on_cpu, without_autocast
from .chunks import in_chunks
from .elementwise import dropout
from .linear import linear
from .moments import moments
from .norm import (
    Norm,
    fixed_map,
    folds,
    fused_batch_norm,
    is_local,
    scale_and_shift,
    update_running_statistics,
    uses_batch_statistics,
)


class LinearNormReLU(Protocol):
    """A module that computes ``norm(lin(x)).relu()``."""

    lin: Any
    norm: Norm


class MLP(Protocol):
    """A module that runs :class:`LinearNormReLU` layers in turn, each followed by its dropout."""

    layers: Any
    dropout: tuple[float, ...]
    training: bool


def fused_linear_norm_relu(layer: LinearNormReLU, x: Tensor, mask: Tensor | None = None) -> Tensor:
    """Equals ``layer.norm(layer.lin(x)).relu()``. Rows where ``mask`` is false are padding."""
    # Below this many rows, folding the norm into the weights costs more than it saves.
    if len(x) < layer.lin.in_features:
        return fused_batch_norm(layer.norm, layer.lin(x), mask, relu=True)
    return _activate(layer, linear(x, *folded_weights(layer)), mask)


def fused_mlp(
    mlp: MLP,
    x: Tensor,
    segments: Segments | None = None,
    mask: Tensor | None = None,
    *,
    multiplied: bool = False,
) -> Tensor:
    """Equals ``mlp(x)``, or ``segment_max(mlp(x), segments)``.

    Rows where the (P, 1) ``mask`` is false are padding. With ``multiplied``, the caller has already
    applied the first layer's :func:`folded_weights`, and ``x`` is the result.
    """
    for number, layer in enumerate(mlp.layers):
        rate = mlp.dropout[number] if mlp.training and number < len(mlp.dropout) else 0
        is_last = number == len(mlp.layers) - 1
        if multiplied and number == 0:
            x = _activate(layer, x, mask)
        elif is_last and segments and mask is None and not rate and is_local(layer.norm):
            return _linear_norm_relu_max(layer, x, segments)
        else:
            x = fused_linear_norm_relu(layer, x, mask)
        if rate:
            x = dropout(x, rate)
    return x if segments is None else max_of_activations(x, segments, mask)


def fused_norm_linear(norm: Norm, lin: Any, x: Tensor) -> Tensor:
    """Equals ``lin(norm(x))``."""
    return linear(*_past_norm(norm, lin, x))


def fused_feed_forward(network: nn.Sequential, x: Tensor) -> Tensor:
    """Equals ``narrow(activate(widen(norm(x))))`` for the four modules of ``network``."""
    norm, widen, activate, narrow = network
    x, weight, bias = _past_norm(norm, widen, x)
    return in_chunks(lambda rows: narrow(activate(linear(rows, weight, bias))), len(weight), x)


def fused_mlp_of_interpolated(
    mlp: MLP, parts: Sequence[Points], fine: Geometry, power: float
) -> Tensor:
    """Equals ``mlp(cat([geometry.interpolate(x, fine, power) for geometry, x in parts], 1))``.

    Interpolation is linear, so each part is multiplied by its columns of the first weight matrix
    while it still has few rows.
    """
    weight, bias = folded_weights(mlp.layers[0])
    # Adjacent parts on the same points share one product. torch.compile cannot trace groupby.
    groups: list[tuple[Geometry, list[Tensor]]] = []
    for part in parts:
        if not groups or groups[-1][0] is not part.geometry:
            groups.append((part.geometry, []))
        groups[-1][1].append(part.x)
    total, start = None, 0
    for geometry, features in groups:
        x = torch.cat(features, 1) if len(features) > 1 else features[0]
        if x.size(1):
            term = linear(x, weight[:, start : start + x.size(1)], None if start else bias)
            term = geometry.interpolate(term, fine, power)
            total = term if total is None else total + term
            start += x.size(1)
    assert total is not None
    return fused_mlp(mlp, total, multiplied=True)


def folded_weights(layer: LinearNormReLU) -> tuple[Tensor, Tensor | None]:
    """The weight and bias of ``norm(lin(x))`` in evaluation, and otherwise those of ``lin(x)``."""
    norm = layer.norm
    if not folds(norm):
        return layer.lin.weight, layer.lin.bias
    return _fold(layer, norm.running_mean, norm.running_var)


def mixes_rows(mlp: MLP) -> bool:
    """Whether any norm uses batch statistics, so that the rows cannot be split into chunks."""
    return any(layer.norm.training for layer in mlp.layers)


def max_of_activations(x: Tensor, segments: Segments, mask: Tensor | None) -> Tensor:
    """The maximum of each segment's unmasked rows, for values that are never negative."""
    return segment_max(x if mask is None else x * mask, segments)


def shifted_relu(peak: Tensor, shift: Tensor, segments: Segments) -> Tensor:
    """Equals ``segment_max((x + shift).relu(), segments)``, given the maximum of x itself."""
    out = (peak + shift).relu_()
    return out if segments.common_size else out * (segments.ptr.diff() > 0)[:, None]


def _linear_norm_relu_max(layer: LinearNormReLU, x: Tensor, segments: Segments) -> Tensor:
    """Equals ``segment_max(layer(x), segments)``, without ever holding ``layer(x)``.

    The batch statistics follow from the mean and covariance of the input, and the shift and the
    ReLU commute with the maximum.
    """
    weight, norm = layer.lin.weight, layer.norm
    x = x.to(weight.dtype)
    mean, var = norm.running_mean, norm.running_var
    if uses_batch_statistics(norm, len(x)):
        mean, covariance = moments(x)
        with without_autocast(x.device):
            var = (linear(weight, covariance) * weight).sum(1).clamp(min=0)
            mean = F.linear(mean, weight, layer.lin.bias)
        update_running_statistics(norm, mean, var, len(x))
    weight, shift = _fold(layer, mean, var)
    return shifted_relu(linear_segment_max(x, weight, segments), shift, segments)


def _past_norm(norm: Norm, lin: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The input, weight and bias of a linear map that equals ``lin(norm(x))``."""
    # Half precision could not afford to subtract the mean after the product.
    if not folds(norm) or not x.is_cpu or x.element_size() < 4 or autocasts_on_cpu():
        return fused_batch_norm(norm, x), lin.weight, lin.bias
    scale, shift = fixed_map(norm)
    return x, lin.weight * scale, F.linear(shift, lin.weight, lin.bias)


def _activate(layer: LinearNormReLU, x: Tensor, mask: Tensor | None) -> Tensor:
    """The rest of the layer, after its :func:`folded_weights`."""
    return x.relu_() if folds(layer.norm) else fused_batch_norm(layer.norm, x, mask, relu=True)


def _fold(layer: LinearNormReLU, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
    scale, shift = scale_and_shift(layer.norm, mean, var)
    bias = shift if layer.lin.bias is None else shift + scale * layer.lin.bias
    return layer.lin.weight * scale[:, None], bias
