"""Recording every argument of a component, so that a checkpoint outlives a change of a default."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from torch import nn

from ..nn import DPCTConv, DualScaleBlock, DualScaleConv
from ..nn.operators import GLOBAL_OPS, LOCAL_OPS, Operator, form_defaults

Constructor = TypeVar("Constructor", bound=Callable[..., None])
Options = Mapping[str, Any]


def records_config(constructor: Constructor) -> Constructor:
    """Makes a component's constructor fill in ``config`` from its arguments and their defaults.

    Arguments that the constructor only passes on to layers come from its ``layer_options``.
    """
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        positional = dict(zip(list(signature.parameters)[1:], bound.args[1:], strict=False))
        name = constructor.__qualname__.split(".")[-2]
        self.config = {"type": name, **positional, **bound.kwargs, **self.layer_options}

    return cast(Constructor, construct)


def all_block_options(block: Any, given: Options, *set_elsewhere: str) -> dict[str, Any]:
    """The options that ``block``, a :class:`DualScaleBlock`, was built with, defaults included."""
    options = _with_global_options(DualScaleBlock, given, set_elsewhere)
    local = _operator_options(LOCAL_OPS[options["local_op"]], options["local_options"], "k")
    # A default of None stands for a value that the local operator chooses.
    options["local_options"] = {
        name: getattr(block.conv, name, None) if value is None else value
        for name, value in local.items()
    }
    if options["k"] is None:
        options["k"] = getattr(block.conv, "k", None)
    return options


def all_conv_options(given: Options, *set_elsewhere: str) -> dict[str, Any]:
    """The options of a :class:`DualScaleConv` around one of our own hosts, defaults included."""
    return _with_global_options(DualScaleConv, given, ("k", *set_elsewhere))


def all_dpct_options(given: Options, *set_elsewhere: str) -> dict[str, Any]:
    """The options of a :class:`DPCTConv`, defaults included."""
    return _with_defaults(DPCTConv, given, set_elsewhere)


def _with_defaults(layer: type[nn.Module], given: Options, omit: tuple[str, ...]) -> dict[str, Any]:
    parameters = inspect.signature(layer).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    return {name: value for name, value in defaults.items() if name not in omit} | dict(given)


def _with_global_options(
    layer: type[nn.Module], given: Options, omit: tuple[str, ...]
) -> dict[str, Any]:
    options = _with_defaults(layer, given, ("resolution", "heads", *omit))
    for name, default in form_defaults(options["global_op"]).items():
        if name in options and options[name] is None:
            options[name] = default
    branch = GLOBAL_OPS[options["global_op"]]
    options["global_options"] = _operator_options(branch, options["global_options"], "heads")
    return options


def _operator_options(operator: Operator, given: Options | None, *shared: str) -> dict[str, Any]:
    """Leaves out the options that the dual-scale layer sets, since they may differ by layer."""
    omit = {"resolution", "trilinear", *shared} - set(given or ())
    return {name: value for name, value in operator.options(given).items() if name not in omit}
