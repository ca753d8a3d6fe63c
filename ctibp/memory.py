"""Tells glibc's allocator what to do with freed memory. Elsewhere it does nothing."""

import ctypes
import platform
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
LARGEST_REUSED = 1 << 25  # bytes, the most that glibc allows

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Or what the chains' threads free is lost to the analysis."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """The largest arrays never come from the heap, so they cannot use its gaps."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def reuse_freed_memory() -> None:
    """For a worker. dask has glibc give back every array at once, and faulting it in again is half of a task's time."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_REUSED)
