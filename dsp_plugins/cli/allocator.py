"""Memory allocator settings for our own commands. Importing the library never changes them."""

import atexit
import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_MOST_GROWTH = 1.6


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
    """

    def __init__(self) -> None:
        self._needed = 0
        self._just_trimmed = True

    def __call__(self, *_: object, **__: object) -> None:
        if self._just_trimmed:
            self._needed = max(self._needed, _resident_bytes())
        self._just_trimmed = trim_heap(above=_MOST_GROWTH * self._needed)


def trim_heap(above: float) -> bool:
    """Returns freed memory to the system if the process holds more bytes, and says if it does."""
    is_large = _resident_bytes() > above
    if is_large and (glibc := _glibc()):
        glibc.malloc_trim(0)
    return is_large


def _resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
