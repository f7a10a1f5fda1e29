"""Ending a server that may be the last thing on its event loop."""

import asyncio
from contextlib import closing

# From the accept, one to get a transport and one to reach the server's callback.
_TURNS_TO_ARRIVE = 2


async def stop_accepting(server: asyncio.Server) -> None:
    """Close it once each accepted client has arrived. asyncio would leak those on their way."""
    with closing(server):
        for listener in server.sockets:
            asyncio.get_running_loop().remove_reader(listener.fileno())
        for _ in range(_TURNS_TO_ARRIVE):
            await asyncio.sleep(0)
