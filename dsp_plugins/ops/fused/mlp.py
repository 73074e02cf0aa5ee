"""Stacks of linear map, batch norm and ReLU, with the norms folded into the weights."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor, nn
from torch.nn import functional as F

from ..geometry import Geometry, Points
from ..pooling import Segments, linear_segment_max, segment_max
from ..precision import without_autocast
from .linear import linear
from .moments import moments
from .norm import (
    Norm,
    fused_batch_norm,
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
        dropout = mlp.dropout[number] if mlp.training and number < len(mlp.dropout) else 0
        is_last = number == len(mlp.layers) - 1
        if multiplied and number == 0:
            x = _activate(layer, x, mask)
        elif is_last and segments and mask is None and not dropout and _is_local(layer.norm):
            return _linear_norm_relu_max(layer, x, segments)
        else:
            x = fused_linear_norm_relu(layer, x, mask)
        if dropout:
            x = F.dropout(x, dropout)
    return x if segments is None else max_of_activations(x, segments, mask)


def fused_mlp_of_interpolated(
    mlp: MLP, parts: Sequence[Points], fine: Geometry, power: float
) -> Tensor:
    """Equals ``mlp(cat([geometry.interpolate(x, fine, power) for geometry, x in parts], 1))``.

    Interpolation is linear, so each part is multiplied by its columns of the first weight matrix
    while it still has few rows.
    """
    weight, bias = folded_weights(mlp.layers[0])
    total, start = None, 0
    for geometry, x in parts:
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
    if not _folds(norm):
        return layer.lin.weight, layer.lin.bias
    return _fold(layer, norm.running_mean, norm.running_var)


def mixes_rows(mlp: MLP) -> bool:
    """Whether any norm uses batch statistics, so that the rows cannot be split into chunks."""
    return any(layer.norm.training for layer in mlp.layers)


def max_of_activations(x: Tensor, segments: Segments, mask: Tensor | None) -> Tensor:
    """The maximum of each segment's unmasked rows, for values that are never negative."""
    return segment_max(x if mask is None else x * mask, segments)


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
    out = (linear_segment_max(x, weight, segments) + shift).relu_()
    return out if segments.common_size else out * (segments.ptr.diff() > 0)[:, None]


def _activate(layer: LinearNormReLU, x: Tensor, mask: Tensor | None) -> Tensor:
    """The rest of the layer, after its :func:`folded_weights`."""
    return x.relu_() if _folds(layer.norm) else fused_batch_norm(layer.norm, x, mask, relu=True)


def _fold(layer: LinearNormReLU, mean: Tensor, var: Tensor) -> tuple[Tensor, Tensor]:
    scale, shift = scale_and_shift(layer.norm, mean, var)
    bias = shift if layer.lin.bias is None else shift + scale * layer.lin.bias
    return layer.lin.weight * scale[:, None], bias


def _folds(norm: Norm) -> bool:
    return not norm.training and _is_local(norm)


def _is_local(norm: Norm) -> bool:
    """A ``SyncBatchNorm`` exchanges statistics between processes, so it is always called."""
    return not isinstance(norm, nn.SyncBatchNorm)
