"""Ending a server that may be the last thing on its event loop."""

import asyncio
from contextlib import closing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import web

# From the accept, one to get a transport and one to reach the server's callback.
_TURNS_TO_ARRIVE = 2


async def stop_accepting(server: asyncio.Server) -> None:
    """Close it once each accepted client has arrived. asyncio would leak those on their way."""
    with closing(server):
        for listener in server.sockets:
            asyncio.get_running_loop().remove_reader(listener.fileno())
        for _ in range(_TURNS_TO_ARRIVE):
            await asyncio.sleep(0)


async def cut_off(runner: "web.BaseRunner") -> None:
    """Stop as a power cut would.

    A polite end of TLS waits for each client's answer, and its socket would outlive the loop.
    """
    for site in runner.sites:
        await site.stop()
    for connection in runner.server.connections if runner.server else ():
        if connection.transport:
            connection.transport.abort()
    await asyncio.sleep(0)
    await runner.cleanup()
