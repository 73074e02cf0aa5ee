"""Memory allocator settings for our own commands. Importing the library never changes them."""

import atexit
import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


def reuse_freed_memory(below: int | None = None) -> None:
    """Makes glibc keep freed memory, as page faults otherwise take a third of a step on a CPU.

    Args:
        below: If given, only allocations of fewer bytes are kept, so that a scan's large arrays
            go back to the system.
    """
    if glibc := _glibc():
        glibc.mallopt(*((_M_MMAP_MAX, 0) if below is None else (_M_MMAP_THRESHOLD, below)))
        glibc.mallopt(_M_TRIM_THRESHOLD, -1)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Keeps the garbage collector off the objects that importing torch and PyG creates.

    They all live until the end, so scanning them again and again only delays the start.
    """
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
            atexit.register(gc.unfreeze)  # Otherwise Triton reports its objects as leaks.
        gc.enable()


class HeapTrimmer:
    """Returns freed memory to the system when too much has piled up. Call it after each step.

    Where steps differ in size, the memory that glibc keeps becomes fragmented. The first step
    after a trim shows how much a step needs, and the heap is trimmed again once the process is
    far larger than that.

    Args:
        growth: How many times as large as it needs to be the process may become.
        needed: The bytes that a step is taken to need at least.
    """

    def __init__(self, growth: float = 1.6, needed: float = 0) -> None:
        self._glibc = _glibc()
        self._growth = growth
        self._needed = needed
        self._just_trimmed = True

    def __call__(self, *_: object, **__: object) -> None:
        import psutil

        resident = psutil.Process().memory_info().rss
        if self._just_trimmed:
            self._needed = max(self._needed, resident)
        self._just_trimmed = resident > self._growth * self._needed
        if self._glibc and self._just_trimmed:
            self._glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
