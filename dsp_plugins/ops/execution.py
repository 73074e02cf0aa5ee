"""Where and how a tensor is being computed, which decides the quickest route."""

import torch
from torch import Tensor

from .layout import Layout


def runs_eagerly_on_cpu(x: Tensor) -> bool:
    """Whether values cost nothing to read, so that shapes and branches may depend on them."""
    return x.is_cpu and not is_compiling()


def worth_padding(x: Tensor, *layouts: Layout) -> bool:
    """Whether to pad clouds of different sizes, which on a GPU beats handling each alone."""
    ragged = not all(layout.is_dense for layout in layouts)
    return ragged and not runs_eagerly_on_cpu(x) and all(layout.pads_cheaply for layout in layouts)


def is_compiling() -> bool:
    return hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling()
