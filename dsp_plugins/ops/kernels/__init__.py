"""The back ends. Each has the same functions, which take arguments that are already checked.

``portable.py`` has the plainest form of each function.
"""

import os
from types import ModuleType

import torch
from torch import Tensor

from ...errors import InputError, check_choice
from . import checked_gpu, portable

CUDA_DEFAULT = os.environ.get("DSP_CUDA_BACKEND", "triton")


def default_for(like: Tensor) -> str:
    return "numba" if like.is_cpu else CUDA_DEFAULT if like.is_cuda else "torch"


def select(backend: str | None, like: Tensor) -> ModuleType:
    """Returns the named back end, or the default for the device of ``like``, importing it."""
    if backend is None and torch.onnx.is_in_onnx_export():
        from . import exportable

        return exportable
    if backend is None and default_for(like) == "triton":
        return checked_gpu
    backend = backend or default_for(like)
    check_choice("backend", backend, ("numba", "torch", "triton", "torch_cluster"))
    if backend == "torch":
        return portable
    runs_here = {
        "numba": like.is_cpu,
        "triton": like.is_cuda or os.environ.get("TRITON_INTERPRET") == "1",
    }
    if not runs_here.get(backend, True):
        raise InputError(
            f"The {backend} back end cannot run on {like.device}: use backend='torch'."
        )
    try:
        if backend == "numba":
            from . import cpu

            return cpu
        if backend == "triton":
            from . import gpu

            return gpu
        from . import cluster

        return cluster
    except ImportError as error:
        raise InputError(f"{error}. Run: pip install {backend.replace('_', '-')}") from error
