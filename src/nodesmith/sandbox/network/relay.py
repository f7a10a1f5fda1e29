"""Waiting for a server, and passing bytes between it and a client."""

import asyncio
import contextlib
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable

from nodesmith.kube.tasks import forever, task_group
from nodesmith.sandbox.network.ending import stop_accepting

Streams = tuple[StreamReader, StreamWriter]
# Given a client, returns a connection to where it should go, or None to hang up.
Route = Callable[[StreamReader, StreamWriter], Awaitable[Streams | None]]

_CHUNK = 64 * 1024
_KNOCK_SECONDS = 0.1


async def until_listening(host: str, port: int) -> None:
    while True:
        with contextlib.suppress(OSError):
            _, writer = await asyncio.open_connection(host, port)
            writer.close()
            return
        await asyncio.sleep(_KNOCK_SECONDS)


async def relay(listener: socket.socket, route: Route) -> None:
    """Connect each client of `listener` to where `route` says, until cancelled."""
    async with task_group() as tasks:

        def accept(reader: StreamReader, writer: StreamWriter) -> None:
            connection = _connect((reader, writer), route)
            try:
                tasks.create_task(connection).add_done_callback(lambda _: writer.transport.abort())
            except RuntimeError:  # It came while we were stopping.
                connection.close()
                writer.transport.abort()

        server = await asyncio.start_server(accept, sock=listener)
        try:
            await forever()
        finally:
            await stop_accepting(server)


async def _connect(client: Streams, route: Route) -> None:
    with contextlib.suppress(OSError):
        if server := await route(*client):
            try:
                async with task_group() as tasks:
                    tasks.create_task(_copy(client[0], server[1]))
                    tasks.create_task(_copy(server[0], client[1]))
            finally:
                server[1].transport.abort()


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    # With no buffer, `drain` waits until the kernel has it all, and closing then loses nothing.
    sink.transport.set_write_buffer_limits(0)
    try:
        while chunk := await source.read(_CHUNK):
            sink.write(chunk)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.transport.abort()
