"""A proxy on loopback, in front of a real API server, that fails when told to."""

import asyncio
import contextlib
import ssl
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from nodesmith.kube.client import Client
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.credentials import Access
from nodesmith.sandbox.network.serving import serving

# An answer for `intercept`: close the connection without a word.
HANG_UP = object()


@dataclass
class Seen:
    method: str
    path: str
    query: dict


class _Plain:
    """Credentials for the proxy, which adds the real ones."""

    namespace = "default"
    in_cluster = False

    def __init__(self, url):
        # Never used, so it need not load the system's authorities.
        self._access = Access(url, {}, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None, None)

    async def current(self):
        return self._access

    async def refused(self, access):
        pass


class FaultyProxy:
    """`intercept` sees each request first. It may edit its query, or return an answer to give."""

    def __init__(self, upstream, session):
        self.requests = []
        self.intercept = lambda seen: None
        self.client = None
        self._upstream = upstream
        self._session = session
        self._streams = {}

    @property
    def watches(self):
        return [seen for seen in self.requests if "watch" in seen.query]

    @property
    def open_watches(self):
        return len(self._streams)

    def answer_next(self, *answers):
        queued = list(answers)
        self.intercept = lambda seen: queued.pop(0) if queued else None

    def stall(self):
        """Keep the open watches open, but pass nothing more through them."""
        self._streams = dict.fromkeys(self._streams, False)

    def cut(self):
        for transport in self._streams:
            transport.abort()

    async def lull(self):
        """Return from `intercept` to hold a request until no more come.

        A watch needs a TLS connection of its own, which is wasted on a client that is about to die.
        """
        count = 0
        while count < len(self.requests):
            count = len(self.requests)
            await asyncio.sleep(0.2)

    async def handle(self, request):
        seen = Seen(request.method, request.path, dict(request.query))
        self.requests.append(seen)
        answer = self.intercept(seen)
        answer = await answer if asyncio.iscoroutine(answer) else answer
        if answer is HANG_UP:
            request.transport.abort()
            return web.Response()
        if answer is not None:
            return answer
        content_type = request.headers.get("Content-Type", "application/json")
        headers = {**self._upstream.headers, "Content-Type": content_type}
        headers["Accept"] = request.headers.get("Accept", "application/json")
        async with self._session.request(
            request.method,
            self._upstream.server + request.path,
            params=seen.query,
            data=await request.read(),
            headers=headers,
            ssl=self._upstream.tls,
        ) as real:
            if "watch" in seen.query:
                return await self._stream(request, real)
            return web.Response(status=real.status, body=await real.read())

    async def _stream(self, request, real):
        response = web.StreamResponse(status=real.status)
        await response.prepare(request)
        transport = request.transport
        self._streams[transport] = True
        try:
            # In small pieces, so that events arrive split.
            async for chunk in real.content.iter_chunked(97):
                if self._streams[transport]:
                    await response.write(chunk)
        except ConnectionError:
            pass
        finally:
            del self._streams[transport]
        return response


@contextlib.asynccontextmanager
async def faulty_proxy(client):
    """Yield a proxy to the cluster of `client`. Its own `client` goes through it."""
    async with aiohttp.ClientSession(connector=TidyConnector()) as session:
        proxy = FaultyProxy(await client.credentials.current(), session)
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", proxy.handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        async with (
            serving(runner, "127.0.0.1") as port,
            Client(_Plain(f"http://127.0.0.1:{port}")) as proxy.client,
        ):
            yield proxy


def refusal(status, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return web.Response(status=status, headers=headers, text="refused by the proxy")
