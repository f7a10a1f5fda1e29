"""The process in the export pod: hands a volume's reports to the holder of one token."""

import asyncio
import hmac
import ssl
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from nodesmith.compliance.results import store
from nodesmith.compliance.results.export_protocol import TOKEN_HEADER, hash_token
from nodesmith.runtime.certificates import Authority
from nodesmith.runtime.listeners import listen

# A command that was killed cannot remove its pod, which must still let go of the volume.
IDLE_SECONDS = 120.0

_CHUNK = 256 * 1024


class ExportServer:
    def __init__(self, volume: Path, token_hash: str) -> None:
        self.port = 0
        self._volume = volume
        self._token_hash = token_hash
        self._last_use = time.monotonic()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._admit])
        app.router.add_get("/runs", self._runs)
        app.router.add_get("/runs/{run}", self._names)
        app.router.add_get("/runs/{run}/{name}", self._report)
        return app

    async def until_idle(self, seconds: float = IDLE_SECONDS) -> None:
        while (left := self._last_use + seconds - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = hash_token(request.headers.get(TOKEN_HEADER, ""))
        if not hmac.compare_digest(offered, self._token_hash):
            raise web.HTTPForbidden(text="this pod serves only the command that started it")
        self._last_use = time.monotonic()
        return await handler(request)

    async def _runs(self, request: web.Request) -> web.Response:
        return web.json_response(store.runs(self._volume))

    async def _names(self, request: web.Request) -> web.Response:
        return web.json_response(
            [file.name for file in store.reports(self._volume, self._run(request))]
        )

    async def _report(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        path = self._volume / str(self._run(request)) / name
        if not store.is_report(name) or path.is_symlink() or not path.is_file():
            raise web.HTTPNotFound(text="there is no such report")
        response = web.StreamResponse()
        with path.open("rb") as file:
            await response.prepare(request)
            while chunk := file.read(_CHUNK):
                await response.write(chunk)
                self._last_use = time.monotonic()
        return response

    def _run(self, request: web.Request) -> int:
        runs = {str(run): run for run in store.runs(self._volume)}
        if (run := runs.get(request.match_info["run"])) is None:
            raise web.HTTPNotFound(text="there is no such run")
        return run


@asynccontextmanager
async def serve(
    volume: Path, scratch: Path, token_hash: str, host: str, port: int
) -> AsyncIterator[ExportServer]:
    server = ExportServer(volume, token_hash)
    async with listen("the export", server.application(), host, port, _tls(scratch)) as server.port:
        yield server


def _tls(scratch: Path) -> ssl.SSLContext:
    """The API server verifies no pod's certificate, so this only keeps eavesdroppers out."""
    authority = Authority.create("export", lifetime=timedelta(days=1))
    pair = authority.issue("export", hosts=["export"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(dir=scratch, buffering=0) as file:
        file.write(pair.certificate_pem + pair.key_pem)
        context.load_cert_chain(file.name)
    return context
