"""Starting and ending programs in ways that are safe to cancel.

Python 3.11's asyncio counts a child as gone only when none of its own children holds a pipe. That
can hang `Process.wait`, and a start that is cancelled while the pipes are being connected.
"""

import asyncio
import os
import signal
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from nodesmith.kube.tasks import uninterrupted

_P = TypeVar("_P", bound=asyncio.SubprocessProtocol)
_POLL_SECONDS = 0.01
# A child that is stuck in the kernel cannot be ended.
_REAPING_SECONDS = 5


class Child(Process):
    """A running program. Await `end` in a `finally`, and it cannot outlive its caller."""

    def __init__(
        self, transport: asyncio.SubprocessTransport, streams: SubprocessStreamProtocol, group: bool
    ) -> None:
        super().__init__(transport, streams, asyncio.get_running_loop())
        self._connection = transport
        self._leads_group = group

    async def end(self) -> None:
        """Kill it, with its group if it leads one. One that has ended keeps its return code.

        Once it has ended and no pipe is held, its group is left alone: the id may be another's.
        """
        if not self._connection.is_closing():
            await end(self._connection, group=self._leads_group)


async def spawn(*command: str | Path, limit: int = 2**16, **options: Any) -> Child:
    """Use it in place of `asyncio.create_subprocess_exec`."""
    loop = asyncio.get_running_loop()
    inherited = dict.fromkeys(("stdin", "stdout", "stderr"))
    transport, streams = await spawn_with(
        lambda: SubprocessStreamProtocol(limit, loop), *command, **inherited | options
    )
    return Child(transport, streams, options.get("start_new_session", False))


async def spawn_with(
    protocol: Callable[[], _P], *command: str | Path, **options: Any
) -> tuple[asyncio.SubprocessTransport, _P]:
    """Use it in place of the loop's `subprocess_exec`."""
    loop = asyncio.get_running_loop()
    starting = loop.create_task(loop.subprocess_exec(protocol, *command, **options))
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        await uninterrupted(_abandon(starting, options.get("start_new_session", False)))
        raise


async def end(transport: asyncio.SubprocessTransport, *, group: bool) -> None:
    """Kill a child or its whole group, reap it and close its pipes, even if cancelled."""
    await uninterrupted(_kill_and_reap(transport, group))


async def _abandon(
    starting: Awaitable[tuple[asyncio.SubprocessTransport, Any]], group: bool
) -> None:
    with suppress(Exception):  # A start that fails leaves nothing to end.
        transport, _ = await starting
        await _kill_and_reap(transport, group)


async def _kill_and_reap(transport: asyncio.SubprocessTransport, group: bool) -> None:
    # A setuid child may refuse the signal, and then there is nothing to wait for.
    with suppress(TimeoutError, PermissionError), closing(transport):
        if group or transport.get_returncode() is None:
            # The transport's own `kill` and `close` would race asyncio's thread to reap it.
            with suppress(ProcessLookupError):
                (os.killpg if group else os.kill)(transport.get_pid(), signal.SIGKILL)
        async with asyncio.timeout(_REAPING_SECONDS):
            while transport.get_returncode() is None:  # noqa: ASYNC110 - No event tells of it.
                await asyncio.sleep(_POLL_SECONDS)
