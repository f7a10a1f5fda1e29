"""Settings of Python and malloc that keep a long-lived process small and responsive."""

import asyncio
import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The loop gives up the interpreter at each system call. While a thread plans, it then waits this
# many seconds to get it back, and one reconcile makes dozens of calls. The default is 0.005.
SWITCH_INTERVAL = 0.00002
COLLECTION_SECONDS = 60
_LIBC = ctypes.CDLL(None)
# From malloc.h.
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune_interpreter() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL)


def be_frugal() -> None:
    """Keep an agent small, and its pauses short. Call it after the imports, before any thread."""
    # A full collection would otherwise go through every module, in the middle of some request.
    gc.collect()
    gc.freeze()
    if mallopt := getattr(_LIBC, "mallopt", None):
        # Each thread would keep a heap of its own, as large as it has ever been.
        mallopt(_M_ARENA_MAX, 1)
        # Unless it is set, it rises to the largest block so far, and those then stay in the heap.
        mallopt(_M_MMAP_THRESHOLD, 512 * 1024)


async def collect_regularly() -> None:
    """Python goes by a count of objects, and a failed request leaves few, with large buffers."""
    while True:
        await asyncio.sleep(COLLECTION_SECONDS)
        if gc.isenabled():
            gc.collect()
            return_free_memory()


def return_free_memory() -> None:
    """glibc keeps what is freed in the middle of its heap. Other C libraries lack this call."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(ctypes.c_size_t(0))


@contextmanager
def sparing_lasting_objects() -> Iterator[None]:
    """Keep full collections away from the filled cache, in which they would find nothing.

    No cycle that exists now is freed before the block ends, nor is anything that it refers to.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def without_collections() -> Iterator[None]:
    """For work that keeps all it makes until it ends. Where blocks overlap, the first decides.

    A collection would free none of that, and stops the loop for a tenth of a second or more.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
