"""Allocator settings for our own commands. An import must never make them."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


def reuse_freed_memory(below: int | None = None) -> None:
    """Has glibc keep freed blocks. Faulting in fresh pages takes a third of a step on a CPU.

    Args:
        below: Keep only blocks of fewer bytes, so that a scan's own large arrays are returned.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(*((_M_MMAP_MAX, 0) if below is None else (_M_MMAP_THRESHOLD, below)))
        mallopt(_M_TRIM_THRESHOLD, -1)
