"""Runs a Python function on several threads at once.

After each of torch's operators its OpenMP threads keep spinning, for up to 0.2 s, and would compete
with threads of our own for the cores. So the function runs on those same threads where it can.
"""

import ctypes
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_IMPORTING_PROCESS = os.getpid()


def run_on_threads(function: Callable[[], None], count: int) -> None:
    """Calls ``function`` on this thread and others, about ``count`` in all, and waits for them."""
    # GNU OpenMP hangs in a forked process, such as a data loader's worker.
    is_child = os.getpid() != _IMPORTING_PROCESS or multiprocessing.parent_process()
    if not is_child and (parallel := _openmp_parallel()):
        _run_on_openmp(function, parallel)
    else:
        _run_on_pool(function, count)


def _run_on_openmp(function: Callable[[], None], parallel: Callable[..., None]) -> None:
    errors: list[BaseException] = []

    def task(_: object) -> None:
        try:
            function()
        except BaseException as error:  # ctypes would print it, and carry on.
            errors.append(error)

    # OpenMP stops and starts threads when their number changes, so this is always torch's number.
    parallel(_Task(task), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]


def _run_on_pool(function: Callable[[], None], count: int) -> None:
    pool = _pool(os.getpid(), torch.get_num_threads() - 1)
    helpers = [pool.submit(function) for _ in range(count - 1)]
    function()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _openmp_parallel() -> Callable[..., None] | None:
    """Finds the entry point of the OpenMP library that torch is linked to, if it has this one."""
    parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if parallel:
        parallel.argtypes = _Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
        parallel.restype = None
    return parallel


@cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    """Each process gets its own pool, since threads do not survive a fork."""
    return ThreadPoolExecutor(size, thread_name_prefix="dsp_plugins")
