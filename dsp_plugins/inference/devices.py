"""Choosing the device that a network runs on."""

import torch

from ..errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device of that name, once it is known to work here.

    Args:
        name: Such as ``"cpu"`` or ``"cuda:1"``. The default is a CUDA GPU if there is one, and
            otherwise the CPU, also on a Mac.
    """
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"{name!r} is not a device. Use cpu, cuda or cuda:N.") from None
    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, ImportError, RuntimeError):  # Each back end of torch fails differently.
        raise InputError(
            f"The device {device} is not available here: torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA GPUs. Use --device cpu (device='cpu' in Python)."
        ) from None
    return device
