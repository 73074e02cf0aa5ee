"""Runs a user's per-row network, such as PyG's ``MLP`` or a ``Sequential``, by ``ops.fused``.

The network is read as a list of steps. Linear maps, batch norms and ReLUs become :class:`Stage`
steps. Any other module, or one that has hooks, is a step of its own and is called as usual.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import torch_geometric.nn as geometric
from torch import Tensor, nn
from torch.nn import functional as F

from ..ops import linear_segment_max, segment_max
from ..ops.execution import runs_eagerly_on_cpu
from ..ops.fused.dispatch import is_observed
from ..ops.fused.linear import linear
from ..ops.fused.mlp import fused_mlp
from ..ops.fused.norm import fused_batch_norm
from ..ops.pooling import Segments
from ..ops.precision import autocasts_on_cpu

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Stage:
    """Computes ``relu(norm(lin(x)))``, leaving out the parts that it does not have."""

    lin: Any = None
    norm: Any = None
    relu: bool = False

    def __call__(self, x: Tensor) -> Tensor:
        if self.lin is not None and self.norm is None and self.relu:
            from ..ops.kernels.cpu.weight_gradient import LinearReLU  # A GPU needs no Numba.

            return LinearReLU.apply(x, self.lin.weight, self.lin.bias)
        if self.lin is not None:
            x = linear(x, self.lin.weight, self.lin.bias)
        if self.norm is not None:
            return fused_batch_norm(self.norm, x, relu=self.relu)
        return x.relu_() if self.relu else x


def suits_fused_forms(*rows: object) -> bool:
    """Whether all are (P, C) tensors that are computed eagerly on the CPU, in full precision."""
    return not autocasts_on_cpu() and all(
        type(x) is Tensor
        and x.dim() == 2
        and len(x) > 1
        and x.layout == torch.strided
        and x.dtype in (torch.float32, torch.float64)
        and runs_eagerly_on_cpu(x)
        for x in rows
    )


def steps_of(*modules: Step | None) -> list[Step]:
    """Returns steps that compute the same as calling each of ``modules`` in turn."""
    steps: list[Any] = []
    for module in (leaf for each in modules for leaf in _leaves(each)):
        last: Any = steps[-1] if steps else None
        kind = _kind(module)
        can_extend = isinstance(last, Stage) and not last.relu
        if kind in (nn.Linear, geometric.Linear):
            steps.append(Stage(lin=module))
        elif kind is nn.BatchNorm1d and module.affine and module.track_running_stats:
            if can_extend and last.norm is None:
                steps[-1] = replace(last, norm=module)
            else:
                steps.append(Stage(norm=module))
        elif kind is nn.ReLU and can_extend:
            steps[-1] = replace(last, relu=True)
        else:
            steps.append(module)
    return steps


def mlp_modules(mlp: geometric.MLP) -> Iterator[Step | None]:
    """Lists what PyG's ``MLP`` calls, in order. Its norms must not take a batch vector."""
    for number, (lin, rate) in enumerate(zip(mlp.lins, mlp.dropout, strict=True)):
        yield lin
        if number < len(mlp.norms):
            norm = mlp.norms[number]
            yield from (mlp.act, norm) if mlp.act_first else (norm, mlp.act)
        if rate and mlp.training:
            yield partial(F.dropout, p=rate)


def split_first_linear(steps: Sequence[Step]) -> tuple[Any, list[Step]]:
    """Returns the linear map that ``steps`` start with, or else ``None``, and the other steps."""
    if steps and isinstance(steps[0], Stage) and steps[0].lin is not None:
        return steps[0].lin, [replace(steps[0], lin=None), *steps[1:]]
    return None, list(steps)


def run_steps(steps: Sequence[Step], x: Tensor) -> Tensor:
    for step in steps:
        x = step(x)
    return x


def max_of_steps(steps: Sequence[Step], x: Tensor, segments: Segments) -> Tensor:
    """Equals ``segment_max(run_steps(steps, x), segments)``.

    The product of a last linear map is never stored, and only its maxima are differentiated.
    """
    last = steps[-1] if steps else None
    if not isinstance(last, Stage) or last.lin is None or (last.norm and not last.relu):
        return segment_max(run_steps(steps, x), segments)
    x = run_steps(steps[:-1], x)
    if last.norm:
        return fused_mlp(SimpleNamespace(layers=[last], dropout=(), training=False), x, segments)
    out = linear_segment_max(x, last.lin.weight, segments)
    if last.lin.bias is not None:
        out = out + last.lin.bias * (segments.ptr.diff() > 0)[:, None]
    return out.relu() if last.relu else out


def _leaves(module: Any) -> Iterator[Any]:
    kind = _kind(module)
    if kind is nn.Sequential or (kind is geometric.MLP and not module.supports_norm_batch):
        for part in module if kind is nn.Sequential else mlp_modules(module):
            yield from _leaves(part)
    elif kind is geometric.BatchNorm:
        yield module.module
    elif module is not None and kind is not nn.Identity:
        yield module


def _kind(module: Any) -> type | None:
    """Returns the class whose computation ``module`` does, or ``None`` if it has to be called."""
    if not isinstance(module, nn.Module) or is_observed(module):
        return None
    return vars(type(module)).get("replaces", type(module))
