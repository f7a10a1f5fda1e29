"""Ending an HTTPS server that may be the last thing on its event loop."""

import asyncio

from aiohttp import web


async def cut_off(runner: web.BaseRunner) -> None:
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
