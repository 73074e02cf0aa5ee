"""Where and how a tensor is being computed, which decides the quickest route."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from .layout import Layout

HAS_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def runs_eagerly_on_cpu(x: Tensor) -> bool:
    """Whether values cost nothing to read, so that shapes and branches may depend on them."""
    return x.is_cpu and not is_compiling()


def may_read_back(x: Tensor) -> bool:
    """Whether values can be read at all, if only by waiting for the device."""
    return not (is_compiling() or x.is_meta or captures_cuda_graph(x))


def captures_cuda_graph(x: Tensor) -> bool:
    return x.is_cuda and torch.cuda.is_current_stream_capturing()


def on_device_of(x: Tensor) -> AbstractContextManager:
    """Triton launches on the current GPU, whichever holds the tensors."""
    return torch.cuda.device(x.device) if x.is_cuda else nullcontext()


def constant(values: Sequence, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Equals ``torch.tensor(values, ...)``, but does not wait for the work queued on a GPU."""
    if device.type not in ("cuda", "meta") or is_compiling():
        return torch.tensor(values, dtype=dtype, device=device)
    on_host = torch.tensor(values, dtype=dtype, device="cpu")
    return (on_host.pin_memory() if device.type == "cuda" else on_host).to(
        device, non_blocking=True
    )


def worth_padding(x: Tensor, *layouts: "Layout") -> bool:
    """Whether to pad clouds of different sizes, which on a GPU beats handling each alone."""
    ragged = not all(layout.is_dense for layout in layouts)
    return ragged and not runs_eagerly_on_cpu(x) and all(layout.pads_cheaply for layout in layouts)


def is_compiling() -> bool:
    return hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling()
