"""Precision that autocast may not lower."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

_AUTOCAST_BY_DEVICE = torch.__version__ >= "2.4"


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype in (torch.float32, torch.float64) else x.float()


def widest_float(x: Tensor) -> Tensor:
    """``x`` in float64, where the device has it."""
    return x.float() if x.device.type == "mps" else x.double()


def without_autocast(device: torch.device) -> AbstractContextManager:
    if device.type in ("cpu", "cuda"):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()


def autocasts_on_cpu() -> bool:
    return (
        torch.is_autocast_enabled("cpu") if _AUTOCAST_BY_DEVICE else torch.is_autocast_cpu_enabled()
    )
