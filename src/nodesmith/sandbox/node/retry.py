"""A kubelet outlasts its API server: whatever fails, it tries again."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

import structlog

from nodesmith.kube.backoff import Backoff
from nodesmith.kube.errors import KubeError

log = structlog.get_logger()

RETRY = Backoff(first=0.1, ceiling=2.0)


async def persist(request: Callable[[], Awaitable[object]]) -> None:
    """Make a request until the API server accepts it."""
    for failures in itertools.count(1):
        try:
            await request()
        except KubeError as error:
            # Single failures are the usual races with a deletion.
            if failures >= 4 and failures.bit_count() == 1:
                log.warning("simulated node cannot write", error=str(error), failures=failures)
            await asyncio.sleep(RETRY.delay(failures))
        else:
            return
