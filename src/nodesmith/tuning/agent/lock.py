"""One agent at a time on a host, even if two DaemonSets run there."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import structlog

log = structlog.get_logger()

POLL_INTERVAL = 0.5


@asynccontextmanager
async def sole_agent(root: Path) -> AsyncIterator[None]:
    """Wait for any other agent to end. Locking /run itself leaves no file on an untuned host."""
    run = os.open(root / "run" if (root / "run").is_dir() else root, os.O_RDONLY)
    try:
        if not _try_lock(run):
            log.warning("another tuning agent runs on this host; waiting until it has ended")
            while not _try_lock(run):  # noqa: ASYNC110
                await asyncio.sleep(POLL_INTERVAL)
        yield
    finally:
        os.close(run)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
