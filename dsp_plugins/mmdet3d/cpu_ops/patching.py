"""Puts our CPU operators behind mmcv's functions.

mmdet3d's modules bind those functions by name when they are imported, so replacing the names would
depend on the import order. What the functions look up on each call is replaced instead.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch

from ...errors import InputError
from . import operators


def patch_mmcv() -> None:
    try:
        extension = import_module("mmcv._ext")
    except ImportError as error:
        raise InputError(
            f"dsp_plugins.mmdet3d.cpu_ops needs mmcv with its compiled operators ({error}). "
            "Install mmcv==2.1.0, not mmcv-lite, or take cpu_ops out of custom_imports."
        ) from error
    for name, function in inspect.getmembers(extension, inspect.isbuiltin):
        ours = operators.EXTENSION.get(name)
        patched = _by_device(ours, function) if ours else _explaining_cpu_failure(function)
        setattr(extension, name, patched)

    # The Python half of these operators assumes CUDA too.
    sampler = import_module("mmcv.ops.furthest_point_sample").FurthestPointSampling
    sampler.forward = staticmethod(_by_device(operators.furthest_point_sample, sampler.forward))
    for name in ("knn", "points_in_boxes"):
        vars(import_module(f"mmcv.ops.{name}"))["torch"] = _TorchWithoutCurrentDevice()


def _by_device(on_cpu: Callable, elsewhere: Callable) -> Callable:
    @torch.compiler.disable  # It cannot look into the originals either.
    @wraps(elsewhere)
    def dispatch(*args: Any, **options: Any) -> Any:
        all_on_cpu = all(value.is_cpu for value in args if isinstance(value, torch.Tensor))
        return (on_cpu if all_on_cpu else elsewhere)(*args, **options)

    return dispatch


def _explaining_cpu_failure(function: Callable) -> Callable:
    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except RuntimeError as error:
            if "implementation for device cpu not found" not in str(error):
                raise
            raise InputError(
                f"mmcv's {function.__name__} has no CPU version, and dsp_plugins.mmdet3d.cpu_ops "
                "does not cover it. Run this model on a CUDA GPU, or choose one that is built on "
                "PointNet++, PAConv or DGCNN."
            ) from error

    return call


class _TorchWithoutCurrentDevice:
    """Stands in for ``torch`` in modules that ask for the current GPU only to change it.

    They now always call ``set_device``, which does nothing for the -1 of a CPU tensor.
    """

    cuda = SimpleNamespace(current_device=lambda: None, set_device=torch.cuda.set_device)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)
