"""Graceful exit: a signal cancels the main task, whose `finally` blocks do the rest."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import structlog

from nodesmith.kube.tasks import race

log = structlog.get_logger()

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


async def until_stopped(job: Coroutine[Any, Any, object]) -> None:
    """Run `job` until it ends, or until SIGTERM or SIGINT. A second signal ends the process."""
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()

    def on_signal(received: signal.Signals) -> None:
        log.info("stopping", signal=received.name)
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, on_signal, number)
    try:
        await race(job, stop.wait())
    finally:
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
