"""The baseline for writes: ready-made requests through aiohttp, with none of our code."""

import asyncio
import time
from collections.abc import Iterable

import aiohttp

from nodesmith.kube.credentials import Access

# Method, path, content type and body.
Write = tuple[str, str, str, bytes]


async def send_all(access: Access, writes: Iterable[Write], writers: int) -> float:
    """Return the seconds that the API server needs to take these writes."""
    return await send_chains(access, ([write] for write in writes), writers)


async def send_chains(access: Access, chains: Iterable[Iterable[Write]], writers: int) -> float:
    """The same for writes that have an order within each chain."""
    pending = iter(list(chains))

    async def work(session: aiohttp.ClientSession) -> None:
        for method, path, content_type, body in (write for chain in pending for write in chain):
            headers = {**access.headers, "Content-Type": content_type}
            url = access.server + path
            async with session.request(
                method, url, data=body, headers=headers, ssl=access.tls
            ) as answer:
                text = await answer.read()
                if not answer.ok:
                    raise RuntimeError(f"{method} {path}: {text!r}")

    started = time.monotonic()
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as tasks:
        for _ in range(writers):
            tasks.create_task(work(session))
    return time.monotonic() - started
