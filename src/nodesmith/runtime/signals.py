"""Graceful exit: a signal cancels the main task, whose `finally` blocks do the rest."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import structlog

from nodesmith.kube.tasks import race

log = structlog.get_logger()

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


async def until_stopped(job: Coroutine[Any, Any, object], *also: signal.Signals) -> None:
    """Run `job` until it ends, or until SIGTERM, SIGINT or one of `also`.

    A second signal ends the process.
    """
    signals = (*_STOP_SIGNALS, *also)
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()

    def on_signal(received: signal.Signals) -> None:
        log.info("stopping", signal=received.name)
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in signals:
        loop.add_signal_handler(number, on_signal, number)
    try:
        await race(job, stop.wait())
    finally:
        for number in signals:
            loop.remove_signal_handler(number)
