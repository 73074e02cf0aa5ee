"""Allocator settings for our own commands. An import must never make them."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_ALLOWED_GROWTH = 1.6


def reuse_freed_memory(below: int | None = None) -> None:
    """Has glibc keep freed blocks. Faulting in fresh pages takes a third of a step on a CPU.

    Args:
        below: Keep only blocks of fewer bytes, so that a scan's own large arrays are returned.
    """
    if glibc := _glibc():
        glibc.mallopt(*((_M_MMAP_MAX, 0) if below is None else (_M_MMAP_THRESHOLD, below)))
        glibc.mallopt(_M_TRIM_THRESHOLD, -1)


class HeapTrimmer:
    """Call it after each step. Where steps differ in size, kept blocks fit badly and pile up.

    It hands them back once the process has far outgrown the most that a step needs, which
    each step on a freshly trimmed heap shows.
    """

    def __init__(self) -> None:
        self._glibc = _glibc()
        self._needed = 0
        self._is_trim = True

    def __call__(self, *_: object, **__: object) -> None:
        import psutil

        resident = psutil.Process().memory_info().rss
        if self._is_trim:
            self._needed = max(self._needed, resident)
        self._is_trim = resident > _ALLOWED_GROWTH * self._needed
        if self._glibc and self._is_trim:
            self._glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
