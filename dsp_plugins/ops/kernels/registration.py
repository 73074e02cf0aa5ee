"""Registers kernels as torch operators, which ``torch.compile`` calls without looking inside."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

SEARCH_ARGUMENTS = "Tensor pos, SymInt[] sizes, Tensor query, SymInt[] query_sizes, SymInt k"
SAMPLE_ARGUMENTS = "Tensor pos, SymInt[] sizes, SymInt[] counts"

_library = torch.library.Library("dsp_plugins", "DEF")


def operator(schema: str, shapes: Callable, *, any_device: bool = False) -> Callable[[Any], Any]:
    """Registers a function as a torch operator with the signature ``schema``, by default for a CPU.

    ``shapes`` takes the same arguments and allocates the outputs, for ``torch.compile`` to trace.
    """

    def register(function: Callable) -> Any:
        name = _library.define(function.__name__ + schema)
        _library.impl(name, function, "CompositeExplicitAutograd" if any_device else "CPU")
        _library.impl(name, shapes, "Meta")
        return getattr(torch.ops.dsp_plugins, name).default

    return register


def search_outputs(
    pos: Tensor, sizes: Sequence[int], query: Tensor, query_sizes: Sequence[int], k: int, *_: float
) -> tuple[Tensor, Tensor]:
    shape = (query.size(0), k)
    return query.new_empty(shape, dtype=torch.long), query.new_empty(shape, dtype=torch.bool)


def sample_output(pos: Tensor, sizes: Sequence[int], counts: Sequence[int], *_: Tensor) -> Tensor:
    return pos.new_empty(sum(counts), dtype=torch.long)
