"""Training only the layers that were added to a model."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from ...errors import InputError
from ...nn import DualScaleConv


def freeze_host(model: nn.Module, also_train: str | Sequence[str] = ()) -> list[nn.Parameter]:
    """Freezes all but the added layers of ``model``, and returns the parameters that still learn.

    The added layers are those with ``identity_start``, as :func:`wrap_convs` and the necks build
    them, without the convolutions that they wrap. Frozen batch norms keep their running statistics,
    even after ``model.train()``. :func:`unfreeze` undoes both.

    Args:
        model: The model with the added layers.
        also_train: The names of further modules that keep learning, such as ``"decode_head"``
            (default: none).

    Example:
        >>> from dsp_plugins.models import DPCTNeck, DSPointClassifier
        >>> network = DSPointClassifier(40)
        >>> network.neck = DPCTNeck(network.backbone.level_channels)
        >>> len(freeze_host(network)) == len(list(network.neck.parameters()))
        True
    """
    learning = _added_modules(model)
    modules = dict(model.named_modules(remove_duplicate=False))
    for name in [also_train] if isinstance(also_train, str) else also_train:
        if name not in modules:
            children = ", ".join(child for child, _ in model.named_children())
            raise InputError(f"also_train names {name!r}, but the model's parts are: {children}.")
        learning.update(modules[name].modules())
    if not learning:
        raise InputError(
            "The model has no layer with identity_start=True, so nothing would learn. Call "
            "wrap_convs first, or name the modules that should learn with also_train=."
        )

    unfreeze(model)
    for module in model.modules():
        if module not in learning:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
            if getattr(module, "track_running_stats", False):
                module.train = partial(_stay_in_evaluation, module)  # type: ignore[method-assign]
                module.eval()
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def unfreeze(model: nn.Module) -> None:
    """Lets every parameter and every batch norm of ``model`` learn again.

    Args:
        model: A model that :func:`freeze_host` has frozen.
    """
    model.requires_grad_(True)
    for module in model.modules():
        if isinstance(vars(module).get("train"), partial):
            del module.train
            module.train(model.training)


def _added_modules(module: nn.Module) -> set[nn.Module]:
    if not getattr(module, "identity_start", False):
        return {part for child in module.children() for part in _added_modules(child)}
    if isinstance(module, DualScaleConv):
        return set(module.modules()) - set(module.conv.modules()) | _added_modules(module.conv)
    return set(module.modules())


def _stay_in_evaluation(norm: nn.Module, mode: bool = True) -> nn.Module:
    """Replaces ``train``. A hook could do the same, but would turn off the fused forms."""
    return nn.Module.train(norm, False)
