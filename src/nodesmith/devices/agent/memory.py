"""Keeps the agent small, and its pauses short. A C library that lacks these calls goes without."""

import ctypes
import gc
from contextlib import suppress

# From malloc.h.
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8

_LIBC = ctypes.CDLL(None)


def be_frugal() -> None:
    """Call it after the imports, and before any thread starts."""
    # A full collection would otherwise go through every module, in the middle of some prepare.
    gc.collect()
    gc.freeze()
    with suppress(AttributeError):
        # Each thread would keep a heap of its own, as large as it has ever been.
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        # Unless it is set, it rises to the largest block so far, and those then stay in the heap.
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 512 * 1024)
