"""A client-side limit on requests, for commands that promise another program's limits."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Rate(NamedTuple):
    per_second: float
    burst: int


_rate: ContextVar[Rate | None] = ContextVar("rate", default=None)


class TokenBucket:
    """Serves its callers in order. One that is cancelled while it waits costs no token."""

    def __init__(self, rate: Rate) -> None:
        self._interval = 1 / rate.per_second
        self._head_start = (rate.burst - 1) * self._interval
        self._full_at = float("-inf")
        self._turn = asyncio.Lock()

    async def take(self) -> None:
        clock = asyncio.get_running_loop().time
        async with self._turn:
            if (wait := self._full_at - self._head_start - clock()) > 0:
                await asyncio.sleep(wait)
            self._full_at = max(self._full_at, clock()) + self._interval


@contextmanager
def limited_to(rate: Rate) -> Iterator[None]:
    """Give a bucket of its own to each client opened in the block, or by a task started in it."""
    token = _rate.set(rate)
    try:
        yield
    finally:
        _rate.reset(token)


def new_bucket() -> TokenBucket | None:
    return TokenBucket(rate) if (rate := _rate.get()) else None
