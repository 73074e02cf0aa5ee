"""The base classes of all layers."""

from collections.abc import Callable

from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import reset


class Layer(nn.Module):
    """A module with PyG's ``reset_parameters``, which reaches all of its submodules."""

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)


class MessageLayer(Layer, MessagePassing):
    """A ``MessagePassing`` layer that may also run on a graph of its own."""

    propagate: Callable[..., Tensor]
    _check_input: Callable[..., object]
    _edge_mask: Tensor | None

    def explain_message(self, inputs: Tensor, dim_size: int) -> Tensor:
        # An explainer gives every layer the mask of the user's graph, even a layer that ignores it.
        if self._edge_mask is not None and len(self._edge_mask) != len(inputs):
            return inputs
        return super().explain_message(inputs, dim_size)
