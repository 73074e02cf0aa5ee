"""Compiles kernels, and runs them on threads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from ....errors import InputError
from .fingerprint import fingerprint
from .threads import run_on_threads

_MIN_WORK_PER_THREAD = 1 << 19  # Fewer operations than this do not repay waking a thread.
_MIN_WORK_PER_SHARE = 1 << 23  # Between two shares, a thread may have to wait for the GIL.


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """Compiles a function with ``numba.njit(**options)``, so that it runs without the GIL.

    The machine code is cached on disk until a source file that it depends on changes.
    """

    def compile_on_first_use(function: Callable) -> Any:
        try:
            compiled = numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # Both the install and the home folder are read-only.
            return numba.njit(nogil=True, **options)(function)
        # Numba has no public way to name further files that a cached function depends on.
        stamp = fingerprint(function.__module__), fingerprint(__name__)
        compiled._cache._cache_file._source_stamp = stamp
        return compiled

    return compile_on_first_use


def run_threaded(
    function: Callable, count: int, work: int, *args: Any, shares_per_thread: int = 8
) -> None:
    """Calls ``function(start, stop, *args)`` on chunks of ``range(count)``, on several threads.

    Numba's own ``parallel=True`` would kill forked loader workers and change torch's thread count.

    Args:
        function: A kernel that handles the items from ``start`` to ``stop``.
        count: The number of items.
        work: The rough number of arithmetic operations in the whole job.
        shares_per_thread: The most chunks for each thread. If there are several, the other threads
            take over the chunks of one that starts late.
    """
    threads = min(torch.get_num_threads(), count, work // _MIN_WORK_PER_THREAD)
    if threads <= 1:
        function(0, count, *args)
        return
    shares = max(1, min(shares_per_thread, work // _MIN_WORK_PER_SHARE))
    step = -(-count // (threads * shares))
    starts = iter(range(0, count, step))

    def run_chunks() -> None:
        for start in starts:
            function(start, min(start + step, count), *args)

    run_on_threads(run_chunks, threads)


def check_rows(index: Tensor, shape: tuple, table: Tensor, row_shape: tuple) -> None:
    """Checks the shapes and the range of ``index``, since the kernels check no bounds."""
    if index.shape != shape or table.shape[1:] != row_shape:
        raise InputError(
            f"The weights do not fit {tuple(index.shape)} rows of {tuple(table.shape)}."
        )
    if index.numel() and as_array(index).view(np.uint64).max() >= len(table):
        raise IndexError(f"An index is outside the {len(table)} rows that it should select from.")


def as_array(x: Tensor) -> np.ndarray:
    """Returns ``x`` as a contiguous array of a type that Numba supports, copied only if need be."""
    if x.dtype in (torch.float16, torch.bfloat16):
        x = x.float()
    return (x.detach() if x.requires_grad else x).contiguous().numpy()
