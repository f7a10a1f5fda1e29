"""An HTTP server for the length of a block, which leaves no socket behind."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakSet

from aiohttp import web

_BACKLOG = 1024
# A few are enough. The bound is for a loop that is itself being torn down.
_TURNS_TO_CLOSE = 100


class _Listener(socket.socket):
    """Knows every client, while aiohttp learns of one only after its TLS handshake."""

    def __init__(self) -> None:
        super().__init__()
        self._clients: WeakSet[socket.socket] = WeakSet()

    def accept(self) -> tuple[socket.socket, Any]:
        client, address = super().accept()
        self._clients.add(client)
        return client, address

    def open_clients(self) -> list[socket.socket]:
        return [each for each in self._clients if each.fileno() >= 0]


@asynccontextmanager
async def serving(
    runner: web.BaseRunner, host: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve on a free port, give that port, and then stop as a power cut would.

    A polite end of TLS waits for each client's answer, and its socket would outlive the loop.
    """
    with _Listener() as listener:
        listener.bind((host, 0))
        await runner.setup()
        try:
            await web.SockSite(runner, listener, ssl_context=tls, backlog=_BACKLOG).start()
            yield listener.getsockname()[1]
        finally:
            await _hang_up(runner, listener)
            await runner.cleanup()


async def _hang_up(runner: web.BaseRunner, listener: _Listener) -> None:
    # The server stays open meanwhile, as asyncio leaks a client that arrives at a closed one.
    asyncio.get_running_loop().remove_reader(listener.fileno())
    for client in listener.open_clients():
        with suppress(OSError):  # It has left already.
            client.shutdown(socket.SHUT_RDWR)
    for _ in range(_TURNS_TO_CLOSE):
        if not listener.open_clients():
            return
        for connection in runner.server.connections if runner.server else ():
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)
