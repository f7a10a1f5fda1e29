"""Requests that run side by side, where one's failure must not cut off another's answer."""

import asyncio
from collections.abc import Awaitable, Iterable


async def finish_all(jobs: Iterable[Awaitable[object]]) -> None:
    """Let every job end, and then raise the first failure."""
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
