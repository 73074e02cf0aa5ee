"""The base of layers that wrap a convolution."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from .layer import MessageLayer


def _on_conv(name: str) -> Callable:
    def method(self: "ConvWrapper", *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self.conv, MessagePassing):
            raise TypeError(f"{type(self.conv).__name__} passes no messages, so it has no {name}.")
        return getattr(self.conv, name)(*args, **kwargs)

    return method


class ConvWrapper(MessageLayer):
    """A ``MessagePassing`` layer that leaves propagation, and the hooks on it, to its ``conv``."""

    conv: nn.Module

    def __init__(self) -> None:
        super().__init__(aggr=None)

    def propagate(self, edge_index: Tensor, size: Any = None, **kwargs: Any) -> Tensor:
        return _on_conv("propagate")(self, edge_index, size=size, **kwargs)

    register_propagate_forward_pre_hook = _on_conv("register_propagate_forward_pre_hook")
    register_propagate_forward_hook = _on_conv("register_propagate_forward_hook")
    register_message_forward_pre_hook = _on_conv("register_message_forward_pre_hook")
    register_message_forward_hook = _on_conv("register_message_forward_hook")
    register_aggregate_forward_pre_hook = _on_conv("register_aggregate_forward_pre_hook")
    register_aggregate_forward_hook = _on_conv("register_aggregate_forward_hook")
    register_edge_update_forward_pre_hook = _on_conv("register_edge_update_forward_pre_hook")
    register_edge_update_forward_hook = _on_conv("register_edge_update_forward_hook")
    register_message_and_aggregate_forward_pre_hook = _on_conv(
        "register_message_and_aggregate_forward_pre_hook"
    )
    register_message_and_aggregate_forward_hook = _on_conv(
        "register_message_and_aggregate_forward_hook"
    )
