"""HTTP connections that end with their session."""

import asyncio
import socket
import weakref
from contextlib import suppress
from typing import Any

import aiohttp

_TURNS_TO_CLOSE = 100


class TidyConnector(aiohttp.TCPConnector):
    """Use it for any session that may speak TLS.

    A cancelled request's connection waits for the server to end TLS. aiohttp has forgotten it by
    then, so its socket would outlive the loop.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(socket_factory=self._new_socket, **options)
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()

    async def close(self, *, abort_ssl: bool = False) -> None:
        await super().close(abort_ssl=abort_ssl)
        for lingering in self._sockets:
            with suppress(OSError):
                lingering.shutdown(socket.SHUT_RDWR)
        for _ in range(_TURNS_TO_CLOSE):
            if any(each.fileno() >= 0 for each in self._sockets):
                await asyncio.sleep(0)

    def _new_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        opened = socket.socket(*address[:3])
        self._sockets.add(opened)
        return opened
