"""Calling the host of a ``DualScaleConv``, which is any convolution, and loading its weights."""

import inspect
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from ..errors import InputError
from ..ops.geometry import Points
from .inputs import Features
from .limits import check_counts

_DEFAULT_K = 8


@dataclass(frozen=True)
class HostCall:
    """What a host needs to be given, as its ``forward`` and its submodules show.

    Attributes:
        names: Those of ``pos``, ``batch``, ``edge_index`` and ``sizes`` that it takes.
        k: The number of neighbours in the graph that is built for it, or ``None`` if it needs none.
        flows: The directions in which its convolutions read an ``edge_index``.
    """

    names: tuple[str, ...]
    k: int | None
    flows: tuple[str, ...]

    @staticmethod
    def of(host: nn.Module, k: int | None) -> "HostCall":
        """Inspects ``host``, and refuses one that would give wrong results."""
        if not isinstance(host, nn.Module):
            raise InputError(
                f"conv must be a torch.nn.Module, such as EdgeConv(...), not {host!r}."
            )
        if cached := _part_with(host, "cached"):
            raise InputError(
                f"{cached} would use the first cloud's graph for all later clouds. Build it with "
                "cached=False."
            )
        parameters = inspect.signature(host.forward).parameters
        needs_graph = "edge_index" in parameters and parameters["edge_index"].default is not None
        if k is not None:
            check_counts(k=k)
            if not needs_graph and any(getattr(part, "k", k) != k for part in host.modules()):
                raise InputError(
                    f"k={k} would have no effect, because {type(host).__name__} finds its own "
                    "neighbours. Pass k to it, and not to DualScaleConv."
                )
        names = tuple(
            name for name in ("pos", "batch", "edge_index", "sizes") if name in parameters
        )
        flows = {part.flow for part in host.modules() if isinstance(part, MessagePassing)}
        return HostCall(names, (k or _DEFAULT_K) if needs_graph else None, tuple(sorted(flows)))

    def run(
        self,
        host: nn.Module,
        x: Features,
        source: Points,
        target: Points,
        edge_index: Tensor | None,
        extras: dict[str, Any],
    ) -> Any:
        """Calls ``host`` with the features, the arguments that it takes, and ``extras``."""
        if edge_index is not None and "edge_index" not in self.names:
            raise InputError(f"{type(host).__name__} takes no edge_index.")
        if edge_index is None and self.k is not None:
            edge_index = self._nearest_neighbour_graph(host, source, target, self.k)

        ends = [source.geometry]
        if target is not source:
            self._check_bipartite(host)
            ends, x = [source.geometry, target.geometry], x if isinstance(x, tuple) else (x, None)

        shares_geometry = getattr(host, "takes_geometry", False)
        values: dict[str, list] = {
            "pos": [end if shares_geometry else end.pos for end in ends],
            "batch": [None if shares_geometry else end.layout.batch for end in ends],
            "sizes": [end.layout.sizes for end in ends],
            "edge_index": [edge_index],
        }
        arguments = {
            name: tuple(values[name]) if len(values[name]) == 2 else values[name][0]
            for name in self.names
        }
        try:
            return host(x, **arguments, **extras)
        except RuntimeError as error:
            if "shapes cannot be multiplied" not in str(error):
                raise
            raise InputError(
                f"{type(host).__name__} does not fit in_channels={source.x.size(1)}: {error}. "
                "Build the host for that width. The network inside an EdgeConv reads twice as "
                "many channels, and the one inside a PointNetConv reads 3 more."
            ) from error

    def _check_bipartite(self, host: nn.Module) -> None:
        if looped := _part_with(host, "add_self_loops"):
            raise InputError(
                "Between two point sets, self loops would join points of different clouds. "
                f"Build {looped} with add_self_loops=False."
            )
        if "target_to_source" in self.flows:
            raise InputError(
                "Between two point sets, PyG mixes up sources and targets in the reverse flow. "
                f'Build {type(host).__name__} with flow="source_to_target": its weights still fit.'
            )

    def _nearest_neighbour_graph(
        self, host: nn.Module, source: Points, target: Points, k: int
    ) -> Tensor:
        if len(self.flows) > 1:
            raise InputError(
                f"The convolutions in {type(host).__name__} differ in flow, so no graph suits them "
                "all. Give them the same flow, or pass your own edge_index."
            )
        edge_index = source.geometry.neighbours(k, query=target.geometry).edge_index()
        return edge_index.flip(0) if self.flows == ("target_to_source",) else edge_index


def move_host_weights(host: nn.Module, state_dict: dict[str, Any], prefix: str) -> None:
    """Renames the keys of a host that was saved before it was wrapped, by inserting ``conv.``."""
    keys = list(host.state_dict(keep_vars=True))
    unwrapped = [key for key in keys if prefix + key in state_dict]
    # Both forms can match some keys, if the host has a submodule that is itself named conv.
    if len(unwrapped) > sum(f"{prefix}conv.{key}" in state_dict for key in keys):
        state_dict.update(
            {f"{prefix}conv.{key}": state_dict.pop(prefix + key) for key in unwrapped}
        )


def _part_with(host: nn.Module, flag: str) -> str | None:
    """The class name of the first module in ``host`` on which that flag is set."""
    for part in host.modules():
        if getattr(part, flag, False) is True:
            return type(part).__name__
    return None
