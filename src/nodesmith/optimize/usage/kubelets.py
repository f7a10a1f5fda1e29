"""Reaching a kubelet: through the API server's node proxy, or directly with verified TLS."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from http import HTTPStatus
from typing import Self, TypeVar

import aiohttp
import structlog
from yarl import URL

from nodesmith.errors import NodesmithError
from nodesmith.kube.client import Client
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.errors import NotFoundError, TransportError, api_error
from nodesmith.kube.scope import object_path
from nodesmith.optimize.kinds import Node
from nodesmith.optimize.settings import KubeletSettings
from nodesmith.optimize.usage import metrics
from nodesmith.optimize.usage.cadvisor import CadvisorReader, Counters
from nodesmith.optimize.usage.replies import limited, read_all, trusting
from nodesmith.optimize.usage.summary import Instance, Reading, read_summary

log = structlog.get_logger()

MAX_SUMMARY_BYTES = 16 << 20
MAX_CADVISOR_BYTES = 128 << 20
_DEFAULT_PORT = 10250

_T = TypeVar("_T")
_Parse = Callable[[AsyncIterator[bytes]], Awaitable[_T]]


class Kubelets:
    """Use it in `async with`. A failure is a NodesmithError."""

    def __init__(self, client: Client, settings: KubeletSettings) -> None:
        self._client = client
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._tls = trusting(settings.ca_file) if settings.direct and settings.ca_file else None

    async def __aenter__(self) -> Self:
        # A connection kept open to each node would cost more than a handshake a minute.
        connector = TidyConnector(limit=0, force_close=True)
        self._session = aiohttp.ClientSession(connector=connector)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def summary(self, node: Node) -> dict[Instance, Reading]:
        async def parse(chunks: AsyncIterator[bytes]) -> dict[Instance, Reading]:
            return read_summary(await read_all(chunks, MAX_SUMMARY_BYTES))

        return await self._read(node, "summary", "/stats/summary?only_cpu_and_memory=true", parse)

    async def cadvisor(self, node: Node) -> dict[Instance, Counters]:
        async def parse(chunks: AsyncIterator[bytes]) -> dict[Instance, Counters]:
            reader = CadvisorReader()
            async for chunk in limited(chunks, MAX_CADVISOR_BYTES):
                reader.feed(chunk)
            return reader.counters()

        return await self._read(node, "cadvisor", "/metrics/cadvisor", parse)

    async def _read(self, node: Node, source: str, path: str, parse: _Parse[_T]) -> _T:
        async with self._slots:
            if self._settings.direct:
                try:
                    return await self._attempt(f"{source}-direct", self._direct(node, path), parse)
                except NotFoundError:
                    raise
                except NodesmithError as error:
                    log.debug("direct call failed", node=node.name, error=str(error))
            proxy = object_path(Node.resource, node.key, "proxy")
            return await self._attempt(source, self._client.download(proxy + path, {}), parse)

    async def _attempt(
        self, source: str, chunks: AsyncGenerator[bytes, None], parse: _Parse[_T]
    ) -> _T:
        outcome = "error"
        try:
            async with asyncio.timeout(self._settings.timeout.total_seconds()), aclosing(chunks):
                result = await parse(chunks)
            outcome = "ok"
        except (aiohttp.ClientError, OSError) as error:
            raise TransportError(
                f"no answer from the kubelet: {str(error) or 'timed out'}"
            ) from error
        finally:
            metrics.READS.labels(source, outcome).inc()
        return result

    async def _direct(self, node: Node, path: str) -> AsyncGenerator[bytes, None]:
        access = await self._client.credentials.current()
        tls = self._tls or access.tls
        if not tls.check_hostname:
            raise TransportError("no CA is known to verify the kubelet with")
        async with self._session.get(
            self._address(node) + path, headers=access.headers, ssl=tls, allow_redirects=False
        ) as response:
            if response.status != HTTPStatus.OK:
                raise api_error(await response.content.read(1024), response.status)
            async for chunk in response.content.iter_any():
                yield chunk

    def _address(self, node: Node) -> str:
        hosts = {each.type: each.address for each in reversed(node.status.addresses)}
        host = hosts.get("InternalIP") or hosts.get("Hostname") or hosts.get("ExternalIP") or ""
        port = self._settings.port or node.status.daemon_endpoints.kubelet_endpoint.port
        try:
            if host:
                return str(URL.build(scheme="https", host=host, port=port or _DEFAULT_PORT))
        except ValueError:
            pass
        raise TransportError("the Node has no usable address")
