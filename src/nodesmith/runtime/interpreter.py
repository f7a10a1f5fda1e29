"""Python's settings for a process that holds a large cluster and must stay responsive."""

import asyncio
import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The loop gives up the interpreter at each system call. While a thread plans, it then waits this
# many seconds to get it back, and one reconcile makes dozens of calls. The default is 0.005.
SWITCH_INTERVAL = 0.00002
_LIBC = ctypes.CDLL(None)
COLLECTION_SECONDS = 60


def tune_interpreter() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL)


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
