"""The kubelet's HTTPS endpoint: usage, configuration and logs, for holders of a certificate."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

import msgspec
from aiohttp import web

from nodesmith.kube.meta import Json, Key, now
from nodesmith.sandbox.network.serving import serving
from nodesmith.sandbox.node.cadvisor import Cadvisor
from nodesmith.sandbox.node.launcher import Launcher
from nodesmith.sandbox.node.pod import PodWorker
from nodesmith.sandbox.node.usage import Meter
from nodesmith.sandbox.pki import KeyFiles

_FOLLOW_SECONDS = 0.2


class KubeletServer:
    def __init__(
        self,
        workers: Mapping[Key, PodWorker],
        launcher: Launcher,
        meter: Meter,
        config: Callable[[], Json],
    ) -> None:
        self._config = config
        self._workers = workers
        self._launcher = launcher
        self._meter = meter
        self._counters = Cadvisor()

    @contextlib.asynccontextmanager
    async def listening(self, host: str, pair: KeyFiles, ca_file: Path) -> AsyncIterator[int]:
        """Serve on a free port during the block, and give that port."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca_file)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_cert_chain(*pair)
        app = web.Application()
        app.router.add_get("/configz", self._configz)
        app.router.add_get("/stats/summary", self._summary)
        app.router.add_get("/metrics/cadvisor", self._cadvisor)
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._logs)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        async with serving(runner, host, tls) as port:
            yield port

    async def _configz(self, request: web.Request) -> web.Response:
        return web.json_response({"kubeletconfig": self._config()})

    async def _summary(self, request: web.Request) -> web.Response:
        summary = self._meter.summary(self._workers.values(), now())
        return web.Response(body=msgspec.json.encode(summary), content_type="application/json")

    async def _cadvisor(self, request: web.Request) -> web.Response:
        return web.Response(text=self._counters.exposition(self._workers.values(), now()))

    async def _logs(self, request: web.Request) -> web.StreamResponse:
        asked = request.match_info
        worker = self._workers.get(Key(asked["pod"], asked["namespace"]))
        named = {each.spec.name: each for each in worker.containers} if worker else {}
        if worker is None or (container := named.get(asked["container"])) is None:
            raise web.HTTPNotFound(text="this node has no such container")
        if not container.spec.really_runs:
            return web.Response(text="This container is simulated: nothing really runs.\n")
        path = self._launcher.log(worker.pod, container.spec)
        if not path.exists():
            raise web.HTTPBadRequest(text=f"the container has not started: {container.current}")
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        with path.open("rb") as log:
            lines = log.readlines()
            if (count := request.query.get("tailLines", "")).isdecimal():
                lines = lines[max(0, len(lines) - int(count)) :]
            await response.write(b"".join(lines))
            while request.query.get("follow") == "true" and container.is_running:
                await asyncio.sleep(_FOLLOW_SECONDS)
                await response.write(log.read())
        return response
