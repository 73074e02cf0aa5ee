"""The one place that decides between a layer's plain equation and its fused form.

A fused form reads the weights of submodules without calling them, and never builds the messages of
the plain equation. It may therefore run only while nobody could notice the difference.
"""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module
from torch_geometric.nn import MessagePassing, aggr

from ..execution import runs_eagerly_on_cpu
from ..precision import autocasts_on_cpu

ModuleClass = TypeVar("ModuleClass", bound=type)

_AGGREGATIONS = {"add": aggr.SumAggregation, "sum": aggr.SumAggregation, "max": aggr.MaxAggregation}
# The exact classes that the fused forms know. A subclass may compute anything.
_known_classes = {nn.GELU, nn.ModuleList, nn.SyncBatchNorm, *_AGGREGATIONS.values()}


def fusable(layer: ModuleClass) -> ModuleClass:
    """Marks a class, but none of its subclasses, as one whose computation the fused forms know."""
    _known_classes.add(layer)
    return layer


def can_fuse(layer: nn.Module) -> bool:
    """Whether ``layer`` and all of its submodules are of known classes, and nothing observes them.

    Pruning counts as a hook, and a parametrization as a change of class.
    """
    return _is_unmodified(layer)


def is_observed(module: nn.Module) -> bool:
    """Whether a hook, or a replaced ``forward``, would notice if ``module`` were not called."""
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        or "forward" in module.__dict__
        or torch_module._global_forward_pre_hooks
        or torch_module._global_forward_hooks
        or torch_module._global_backward_pre_hooks
        or torch_module._global_backward_hooks
    )


def can_fuse_inference(norm: nn.Module, *inputs: Tensor) -> bool:
    """Whether the forms in ``inference.py`` apply, which are kernels for a CPU with no gradient.

    They treat ``norm`` as a fixed map, and need the inputs in its own type.
    """
    return (
        not (torch.is_grad_enabled() or autocasts_on_cpu())
        and isinstance(norm, nn.BatchNorm1d)
        and not norm.training
        and can_fuse(norm)
        and all(runs_eagerly_on_cpu(x) and x.dtype == norm.weight.dtype for x in inputs)
        and inputs[0].element_size() >= 4
    )


def needs_messages(conv: MessagePassing, original: type[MessagePassing]) -> bool:
    """Whether hooks, or overrides of the methods of the class ``original``, expect each message."""
    return bool(
        conv._propagate_forward_pre_hooks
        or conv._propagate_forward_hooks
        or conv._message_forward_pre_hooks
        or conv._message_forward_hooks
        or conv._aggregate_forward_pre_hooks
        or conv._aggregate_forward_hooks
        or type(conv.aggr_module) is not _AGGREGATIONS.get(conv.aggr)
        or any(
            name in conv.__dict__ or getattr(type(conv), name) is not getattr(original, name)
            for name in ("message", "aggregate", "update")
        )
    )


def _is_unmodified(module: nn.Module) -> bool:
    if type(module) not in _known_classes or is_observed(module):
        return False
    if isinstance(module, nn.BatchNorm1d):
        return module.affine and module.track_running_stats
    if isinstance(module, MessagePassing) and (
        module.explain or needs_messages(module, type(module))
    ):
        return False
    return all(child is None or _is_unmodified(child) for child in module._modules.values())
