"""Starting programs in a way that is safe to cancel.

Cancelled while it connects the pipes, asyncio kills only the child, and then waits for as long as
any of that child's own children holds a pipe.
"""

import asyncio
import os
import signal
from asyncio.subprocess import Process, SubprocessStreamProtocol
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

_P = TypeVar("_P", bound=asyncio.SubprocessProtocol)
_POLL_SECONDS = 0.01
_REAPING_SECONDS = 5


async def spawn(*command: str | Path, limit: int = 2**16, **options: Any) -> Process:
    """Use it in place of `asyncio.create_subprocess_exec`."""
    loop = asyncio.get_running_loop()
    inherited = dict.fromkeys(("stdin", "stdout", "stderr"))
    transport, streams = await spawn_with(
        lambda: SubprocessStreamProtocol(limit, loop), *command, **inherited | options
    )
    return Process(transport, streams, loop)


async def spawn_with(
    protocol: Callable[[], _P], *command: str | Path, **options: Any
) -> tuple[asyncio.SubprocessTransport, _P]:
    """Use it in place of the loop's `subprocess_exec`."""
    loop = asyncio.get_running_loop()
    starting = loop.create_task(loop.subprocess_exec(protocol, *command, **options))
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        ending = loop.create_task(_end(starting, options.get("start_new_session", False)))
        # It is brief, and a second cancellation must not cut it short.
        while not ending.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([ending])
        raise


async def _end(starting: Awaitable[tuple[asyncio.SubprocessTransport, Any]], group: bool) -> None:
    # A start that fails leaves nothing to end, and a child that is stuck in the kernel cannot be.
    with suppress(Exception):
        transport, _ = await starting
        # Closed first, it would race asyncio's own thread to reap the child.
        with closing(transport):
            if group or transport.get_returncode() is None:
                with suppress(ProcessLookupError, PermissionError):
                    (os.killpg if group else os.kill)(transport.get_pid(), signal.SIGKILL)
            async with asyncio.timeout(_REAPING_SECONDS):
                while transport.get_returncode() is None:  # noqa: ASYNC110 - No event tells of it.
                    await asyncio.sleep(_POLL_SECONDS)
