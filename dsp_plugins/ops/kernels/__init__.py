"""The back ends. Each has the same functions, which take arguments that are already checked."""

from types import ModuleType

import torch
from torch import Tensor

from ...errors import InputError, check_choice
from . import cpu, exportable, portable


def select(backend: str | None, like: Tensor) -> ModuleType:
    """The back end of that name, or else the default for the device of ``like``."""
    if backend is None and torch.onnx.is_in_onnx_export():
        return exportable
    if backend is None:
        return cpu if like.is_cpu else portable
    check_choice("backend", backend, ("numba", "torch", "torch_cluster"))
    if backend == "numba" and not like.is_cpu:
        raise InputError(f"The numba back end cannot run on {like.device}: use backend='torch'.")
    if backend == "torch_cluster":
        try:
            from . import cluster
        except ImportError as error:
            raise InputError(f'{error}. In a clone, run: pip install ".[cluster]"') from error
        return cluster
    return cpu if backend == "numba" else portable
