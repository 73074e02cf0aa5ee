"""Compiles kernels, runs them on threads, and shows them to torch as operators."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from ....errors import InputError
from ...precision import at_least_float32

_MIN_WORK_PER_THREAD = 1 << 21  # Arithmetic that takes longer than waking a thread.

_library = torch.library.Library("dsp_plugins", "DEF")


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """``numba.njit`` without the GIL, and cached wherever some folder can be written."""

    def compile_on_first_use(function: Callable) -> Any:
        try:
            return numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # Both the install and the home folder are read-only.
            return numba.njit(nogil=True, **options)(function)

    return compile_on_first_use


def operator(schema: str, shapes: Callable) -> Callable[[Callable], Any]:
    """Registers a function as a torch operator, which ``torch.compile`` traces by ``shapes``."""

    def register(function: Callable) -> Any:
        name = _library.define(function.__name__ + schema)
        _library.impl(name, function, "CPU")
        _library.impl(name, shapes, "Meta")
        return getattr(torch.ops.dsp_plugins, name).default

    return register


def run_threaded(
    function: Callable, count: int, work: int, *args: Any, shares_per_thread: int = 8
) -> None:
    """Calls ``function(start, stop, *args)`` on shares of ``range(count)``.

    Numba's own ``parallel=True`` would kill forked loader workers and change torch's thread count.

    Args:
        work: Roughly the arithmetic operations in the whole job.
        shares_per_thread: With several, a thread that starts late delays nobody.
    """
    threads = min(torch.get_num_threads(), count, work // _MIN_WORK_PER_THREAD)
    if threads <= 1:
        function(0, count, *args)
        return
    step = -(-count // (threads * shares_per_thread))
    starts = iter(range(0, count, step))

    def take_shares() -> None:
        for start in starts:
            function(start, min(start + step, count), *args)

    pool = _pool(os.getpid(), torch.get_num_threads() - 1)
    helpers = [pool.submit(take_shares) for _ in range(threads - 1)]
    take_shares()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def check_rows(index: Tensor, shape: tuple, table: Tensor, row_shape: tuple) -> None:
    """The kernels do not check their bounds."""
    if index.shape != shape or table.shape[1:] != row_shape:
        raise InputError(
            f"The weights do not fit {tuple(index.shape)} rows of {tuple(table.shape)}."
        )
    if index.numel() and as_array(index).view(np.uint64).max() >= len(table):
        raise IndexError(f"An index is outside the {len(table)} rows that it should select from.")


def as_array(x: Tensor) -> np.ndarray:
    """A contiguous array in a type that Numba has; a view wherever that is possible."""
    return (at_least_float32(x) if x.is_floating_point() else x).detach().contiguous().numpy()


@cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(size, thread_name_prefix="dsp_plugins")
