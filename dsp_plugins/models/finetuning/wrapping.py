"""Putting a global branch around convolutions of an existing model, whose code stays as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from ...errors import InputError
from ...nn import DualScaleConv
from ...nn.conv_wrapper import ConvWrapper
from ...nn.inputs import source_and_target
from ...nn.layer import MessageLayer
from .point_tracking import locate, read_call, takes_points, track_points


def wrap_convs(
    model: nn.Module, example: Any, convs: str | Sequence[str] | None = None, **options: Any
) -> list[str]:
    """Wraps convolutions of ``model`` in :class:`DualScaleConv`, in place, and returns their names.

    The model's results stay the same until it is trained further, and its ``forward`` needs no
    change. A convolution that is called without ``pos`` or ``batch`` takes them from the arguments
    of the modules around it, or from their ``Data``. If the model is given neither, pass them to it
    as the keywords ``pos`` and ``batch``, which it accepts from now on.

    Args:
        model: Any module whose convolutions take packed features of shape (points, channels).
        example: One input, which the model runs once to show the widths: a tuple of arguments, a
            dictionary of keywords, or a single argument such as a ``Data``.
        convs: Names or patterns of the modules to wrap, such as ``"conv2"`` or ``"sa*.conv"``
            (default: every ``MessagePassing`` layer).
        options: Further keywords of :class:`DualScaleConv`, which lists them. ``identity_start`` is
            on by default.

    Example:
        >>> from torch_geometric.nn import GCNConv, Sequential
        >>> model = Sequential("x, edge_index", [(GCNConv(8, 16), "x, edge_index -> x")])
        >>> x, pos, edges = torch.randn(50, 8), torch.rand(50, 3), torch.randint(50, (2, 200))
        >>> before = model(x, edges)
        >>> wrap_convs(model, dict(x=x, edge_index=edges, pos=pos, batch=None))
        ['module_0']
        >>> torch.equal(model(x, edges, pos=pos, batch=None), before)
        True
    """
    if "k" in options:
        raise InputError("k would have no effect, since the model builds its own graphs.")
    hosts = _choose(model, convs)
    untracked = [*hosts.values(), *(m for m in model.modules() if isinstance(m, MessageLayer))]
    hidden = {part for module in untracked for part in module.modules()}
    handles = [
        handle
        for module in model.modules()
        if module not in hidden and (module is model or takes_points(module))
        for handle in track_points(module)
    ]
    try:
        wrappers = _build_wrappers(model, example, hosts, {"identity_start": True} | options)
    except Exception:
        for handle in handles:
            handle.remove()
        raise
    for path, module in list(model.named_modules(remove_duplicate=False)):
        if module in wrappers:
            parent, _, name = path.rpartition(".")
            setattr(model.get_submodule(parent), name, wrappers[module])
    return list(hosts)


class WrappedConv(DualScaleConv):
    """A :class:`DualScaleConv` that is called exactly as its host was, and has its attributes."""

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        arguments, kwargs = read_call(self.conv, args, kwargs)
        f_local = self.conv(*args, **kwargs)
        with _naming(type(self.conv).__name__):
            x, pos, batch = locate(arguments, len(f_local))
            return self.combine(f_local, *source_and_target(self.in_channels, x, pos, batch, None))

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or "conv" not in self.__dict__.get("_modules", ()):
                raise
            return getattr(self.conv, name)


def _choose(model: nn.Module, convs: str | Sequence[str] | None) -> dict[str, nn.Module]:
    """The outermost modules that match, apart from those that already have a global branch."""
    done = {part for m in model.modules() if isinstance(m, ConvWrapper) for part in m.modules()}
    modules = {name: m for name, m in model.named_modules() if name and m not in done}
    names = [name for name, module in modules.items() if isinstance(module, MessagePassing)]
    found = f"The model's unwrapped MessagePassing layers are: {', '.join(names) or 'none'}."
    if convs is not None:
        patterns = [convs] if isinstance(convs, str) else convs
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in modules):
                raise InputError(f"No unwrapped module is named {pattern!r}. {found}")
        names = [name for name in modules if any(fnmatchcase(name, p) for p in patterns)]
    if not names:
        raise InputError(f"There is nothing to wrap. {found} Name other modules with convs=.")
    return {
        name: modules[name]
        for name in names
        if not any(name.startswith(f"{outer}.") for outer in names)
    }


def _build_wrappers(
    model: nn.Module, example: Any, hosts: dict[str, nn.Module], options: dict[str, Any]
) -> dict[nn.Module, nn.Module]:
    """Runs the model on the example, and builds and tries a wrapper as each host is called."""
    names = {host: name for name, host in hosts.items()}
    wrappers: dict[nn.Module, Any] = {}
    calls: dict[nn.Module, dict[str, Any]] = {}

    def before(host: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        calls[host], kwargs = read_call(host, args, kwargs)
        return args, kwargs

    def after(host: nn.Module, _: tuple, out: Any) -> None:
        with _naming(names[host]):
            if not isinstance(out, Tensor) or out.dim() != 2:
                raise InputError(
                    "It must return one tensor of shape (points, channels). Wrap a convolution "
                    "inside it, or add a DualScaleBlock after it."
                )
            x, pos, batch = locate(calls[host], len(out))
            widths = (0 if x is None else x.size(1), out.size(1))
            if host not in wrappers:
                wrappers[host] = _wrapper_like(host, widths, out, options)
            wrapper = wrappers[host]
            if widths != (wrapper.in_channels, wrapper.out_channels):
                raise InputError("It is called with different widths. Leave it out of convs=.")
            wrapper.combine(out, *source_and_target(widths[0], x, pos, batch, None))

    handles = [host.register_forward_pre_hook(before, with_kwargs=True) for host in names]
    handles += [host.register_forward_hook(after) for host in names]
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad():
            _call(model.eval(), example)
    finally:
        for handle in handles:
            handle.remove()
        for host, wrapper in wrappers.items():
            wrapper.train(modes[host])
        for module, training in modes.items():
            module.training = training
    if unused := [name for host, name in names.items() if host not in wrappers]:
        raise InputError(
            f"The model did not call {unused[0]} on the example, so its widths are unknown. "
            "Leave it out of convs=, or name the layers inside it."
        )
    return wrappers


def _wrapper_like(
    host: nn.Module, widths: tuple[int, int], out: Tensor, options: dict[str, Any]
) -> nn.Module:
    """A wrapper in evaluation mode, whose new parameters match the host's device and precision."""
    wrapper = WrappedConv(host, *widths, **options).eval()
    like = next(host.parameters(), out)
    for part in wrapper.children():
        if part is not host:
            part.to(like.device, like.dtype)
    return wrapper


def _call(model: nn.Module, example: Any) -> None:
    if isinstance(example, dict):
        model(**example)
    else:
        model(*example if isinstance(example, tuple) else [example])


@contextmanager
def _naming(host: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot put a global branch around {host}. {error}") from error
