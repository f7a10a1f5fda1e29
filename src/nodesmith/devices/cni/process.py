"""One run of a plugin, bounded in time and in output."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, cast

from nodesmith.devices.cni.results import CniError
from nodesmith.kube.children import spawn_with

MAX_OUTPUT = 1 << 20
_LOG_BYTES = 2048
# How long output is awaited after the exit, since a child may be left with the pipes.
_LINGER_SECONDS = 0.2


class Ended(NamedTuple):
    code: int
    output: bytes
    # The end of its stderr.
    log: bytes


class _Run(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        self.log = bytearray()
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()
        # It has exited, or has written too much.
        self.decided = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.log += data
            del self.log[:-_LOG_BYTES]
        elif len(self.output) <= MAX_OUTPUT:
            self.output += data
        if len(self.output) > MAX_OUTPUT:
            self.decided.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.decided.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_process(
    command: Sequence[str], environment: Mapping[str, str], given: bytes, timeout: float
) -> Ended:
    """Raises CniError. However it ends, the plugin no longer runs."""
    try:
        transport, run = await spawn_with(_Run, *command, env=environment, start_new_session=True)
    except (OSError, ValueError) as error:
        raise CniError(f"it cannot be run: {error}") from None
    with closing(transport):
        try:
            stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            stdin.write(given)
            stdin.close()
            async with asyncio.timeout(timeout):
                await run.decided.wait()
        except TimeoutError:
            raise CniError(f"it was killed, since it had not ended after {timeout:g} s") from None
        finally:
            if not run.exited.is_set():
                # The whole group, for the plugins that it delegated to.
                with suppress(ProcessLookupError):
                    os.killpg(transport.get_pid(), signal.SIGKILL)
                # Unlike `children.end`, with no time limit: it may still be changing the device.
                await run.exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await run.closed.wait()
    if len(run.output) > MAX_OUTPUT:
        raise CniError(f"it wrote more than {MAX_OUTPUT} bytes")
    return Ended(transport.get_returncode() or 0, bytes(run.output), bytes(run.log))
