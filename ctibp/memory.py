"""Keeps glibc's allocator from holding on to what a wide run has freed. Elsewhere it does nothing."""

import ctypes
import platform
import sys

M_ARENA_MAX = -8  # from malloc.h

_GLIBC = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Or what the chains' threads free is lost to the analysis."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """The largest arrays never come from the heap, so they cannot use its gaps."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
