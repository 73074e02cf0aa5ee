"""DSPoint and DTNet for PyTorch Geometric and mmdetection3d."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checkpoint import load_network
    from .inference.predictor import load_predictor

__version__ = "0.3.0"
__all__ = ["load_network", "load_predictor"]

_HOMES = {"load_network": ".checkpoint", "load_predictor": ".inference.predictor"}


def __getattr__(name: str) -> Any:
    """Exports lazily, so that importing the package does not import torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
