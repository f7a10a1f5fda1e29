"""How all bulk work of a process shares the event loop, and the interpreter, with the rest."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

_T = TypeVar("_T")

# An urgent change needs a dozen turns of the loop, and bulk work gets this much of each.
SLICE_SECONDS = 0.002
# Two busy threads spend as long on handing the interpreter over as on their work.
REST_BESIDE_A_THREAD = 0.02


class Turns:
    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._slice_ends = 0.0
        self._threads = 0
        self._no_thread = asyncio.Event()

    @property
    def is_slice_over(self) -> bool:
        return time.monotonic() >= self._slice_ends

    async def after_bulk_work(self) -> None:
        """Return at once while the slice lasts, and else wait in line for another."""
        if not self.is_slice_over:
            return
        async with self._line:
            if self.is_slice_over:
                await asyncio.sleep(REST_BESIDE_A_THREAD if self._threads else 0)
                self._slice_ends = time.monotonic() + SLICE_SECONDS

    async def in_thread(self, compute: Callable[[], _T]) -> _T:
        """Run a long computation off the loop. Bulk work slows down meanwhile."""
        self._threads += 1
        self._no_thread.clear()
        try:
            return await asyncio.to_thread(compute)
        finally:
            self._threads -= 1
            if not self._threads:
                self._no_thread.set()

    async def after_threads(self, at_most: float) -> float:
        """Wait, for work that can, until no computation runs. Return the seconds that it took."""
        if not self._threads or at_most <= 0:
            return 0
        clock = asyncio.get_running_loop().time
        began = clock()
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await self._no_thread.wait()
        return clock() - began


def turns() -> Turns:
    """Return those of the running loop."""
    return _turns_of(asyncio.get_running_loop())


@lru_cache(maxsize=1)
def _turns_of(loop: asyncio.AbstractEventLoop) -> Turns:
    return Turns()
