"""Waiting in a command, which has no cache to wake it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

FIRST_INTERVAL = 0.1
LONGEST_INTERVAL = 2.0
NAMED = 10


async def wait_for(
    missing: Callable[[], Awaitable[Sequence[str]]], timeout: float, report: Callable[[str], None]
) -> Sequence[str]:
    """Ask until nothing is missing, reporting each change. Return what still is at the time-out."""
    deadline, interval = time.monotonic() + timeout, FIRST_INTERVAL
    reported: Sequence[str] = ()
    while (lacks := await missing()) and (left := deadline - time.monotonic()) > 0:
        if lacks != reported:
            report(f"waiting: {listing(lacks, '; ')}")
            reported = lacks
        await asyncio.sleep(min(interval, left))
        interval = min(interval * 2, LONGEST_INTERVAL)
    return lacks


def listing(items: Sequence[str], separator: str = ", ") -> str:
    """Name the first few, and count the rest."""
    rest = f" and {len(items) - NAMED} more" if len(items) > NAMED else ""
    return separator.join(items[:NAMED]) + rest
