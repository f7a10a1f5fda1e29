"""A kubelet outlasts its API server: whatever fails, it tries again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from nodesmith.kube.backoff import Backoff
from nodesmith.kube.errors import KubeError

log = structlog.get_logger()

RETRY = Backoff(first=0.1, ceiling=2.0)

AnswerT = TypeVar("AnswerT")


async def persist(request: Callable[[], Awaitable[AnswerT]]) -> AnswerT:
    """Make a request until the API server accepts it."""
    failures = 0
    while True:
        try:
            return await request()
        except KubeError as error:
            failures += 1
            # Single failures are the usual races with a deletion.
            if failures >= 4 and failures.bit_count() == 1:
                log.warning("simulated node cannot write", error=str(error), failures=failures)
            await asyncio.sleep(RETRY.delay(failures))
