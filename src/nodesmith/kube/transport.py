"""HTTP to the API server: credentials, time-outs, and the retries that are always safe.

A request is repeated here only when the server says that it did nothing: a 401, or a 429 or 5xx
with `Retry-After`. Any other failure goes to the caller, who alone knows whether a write that
may have happened can be sent again.
"""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from types import SimpleNamespace
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from nodesmith import __version__
from nodesmith.errors import NodesmithError
from nodesmith.kube import metrics
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.credentials import Access, Credentials
from nodesmith.kube.errors import ApiError, ForbiddenError, SilenceError, TransportError, api_error
from nodesmith.kube.throttle import new_bucket

CONNECT_TIMEOUT = 10.0
# After so many bytes at once, more may be waiting, and a pause would limit the rate.
_FLOOD = 128 * 1024
# So that one watch's backlog holds up nothing else.
_LINES_A_TURN = 16
MAX_ATTEMPTS = 6
MAX_RETRY_AFTER = 30
# A server that has just started answers 403 until it has read its roles.
RESTART_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    params: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    content_type: str = "application/json"
    resource: str = "other"
    patient: bool = True
    accept: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)
    # Whether a stream begins with an empty piece, as soon as the server has accepted it.
    marks_start: bool = False


class Transport:
    """One pool of connections to one cluster."""

    def __init__(self, credentials: Credentials, user_agent: str) -> None:
        self._credentials = credentials
        self._bucket = new_bucket()
        self._down_at = -math.inf
        stages = aiohttp.TraceConfig()
        stages.on_connection_create_end.append(_note_connecting)
        stages.on_request_headers_sent.append(_guard_again)
        stages.on_request_chunk_sent.append(_guard_body)
        self._session = aiohttp.ClientSession(
            trace_configs=[stages],
            # Callers bound their own requests; a limit here would let watches starve them.
            connector=TidyConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"{user_agent}/{__version__}"},
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request, timeout: float, guard: Callable[[], None]) -> bytes:
        """Return the body of the answer. `guard` runs before each attempt, and may veto it."""
        limits = aiohttp.ClientTimeout(total=timeout, connect=CONNECT_TIMEOUT)
        async with self._exchange(request, limits, guard) as response:
            return await response.read()

    async def chunks(self, request: Request, silence: float) -> AsyncGenerator[bytes, None]:
        """Yield an answer as it arrives, giving up after `silence` seconds without data."""
        limits = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_read=silence)
        async with self._exchange(request, limits, lambda: None) as response:
            if request.marks_start:
                yield b""
            try:
                async for chunk in response.content.iter_any():
                    yield chunk
            except TimeoutError as cause:
                raise SilenceError(f"the API server sent nothing for {silence:g} s") from cause

    async def lines(
        self, request: Request, silence: float, gathering: float = 0
    ) -> AsyncGenerator[bytes, None]:
        """Like `chunks`, a line at a time. A trickle is read only every `gathering` seconds."""
        async with aclosing(self.chunks(request, silence)) as chunks:
            partial: list[bytes] = []
            listening_since = time.monotonic()
            async for chunk in chunks:
                is_trickle = time.monotonic() - listening_since < gathering and len(chunk) < _FLOOD
                if not chunk:
                    yield chunk
                *ended, rest = chunk.split(b"\n")
                for count, piece in enumerate(ended, 1):
                    if line := b"".join([*partial, piece]):
                        yield line
                    partial.clear()
                    if not count % _LINES_A_TURN:
                        await asyncio.sleep(0)
                partial.append(rest)
                if is_trickle and not rest:
                    await asyncio.sleep(gathering)
                listening_since = time.monotonic()

    @asynccontextmanager
    async def _exchange(
        self, request: Request, limits: aiohttp.ClientTimeout, guard: Callable[[], None]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            if self._bucket and _is_rate_limited(request):
                await self._bucket.take()
            access = await self._credentials.current()
            guard()
            try:
                async with await self._start(request, access, limits, guard) as response:
                    if response.status < HTTPStatus.MULTIPLE_CHOICES:
                        yield response
                        return
                    error = api_error(await response.read(), response.status)
            except (aiohttp.ClientError, OSError) as cause:
                if isinstance(veto := cause.__cause__, NodesmithError):
                    raise veto from None
                metrics.REQUESTS.labels(request.method, request.resource, "error").inc()
                if _is_outage(cause):
                    self._down_at = time.monotonic()
                raise TransportError(_describe(cause, access)) from cause
            may_retry = request.patient or response.status == HTTPStatus.UNAUTHORIZED
            if attempt == MAX_ATTEMPTS or not (
                may_retry and await self._prepare_retry(response, access)
            ):
                raise self._in_doubt_after_outage(error)

    def _in_doubt_after_outage(self, error: ApiError) -> ApiError:
        """Callers take a ForbiddenError as final, and try again after a plain ApiError."""
        if isinstance(error, ForbiddenError) and time.monotonic() - self._down_at < RESTART_SECONDS:
            text = f"{error} (the API server may still be starting)"
            return ApiError(text, error.code, error.reason, error.causes)
        return error

    async def _start(
        self,
        request: Request,
        access: Access,
        limits: aiohttp.ClientTimeout,
        guard: Callable[[], None],
    ) -> aiohttp.ClientResponse:
        query = f"?{urlencode(request.params)}" if request.params else ""
        url = URL(access.server + request.path + query, encoded=True)
        headers = {**request.headers, **access.headers, "Accept": request.accept}
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        if self._credentials.in_cluster or url.host in ("127.0.0.1", "::1", "localhost"):
            # On a fast link, gzip costs both ends more time than it saves.
            headers["Accept-Encoding"] = "identity"
        started = time.monotonic()
        response = await self._session.request(
            request.method,
            url,
            data=request.body,
            headers=headers,
            ssl=access.tls,
            server_hostname=access.server_name,
            proxy=access.proxy,
            timeout=limits,
            allow_redirects=False,
            trace_request_ctx={"guard": guard},
        )
        metrics.REQUEST_SECONDS.labels(request.method).observe(time.monotonic() - started)
        metrics.REQUESTS.labels(request.method, request.resource, response.status).inc()
        return response

    async def _prepare_retry(self, refusal: aiohttp.ClientResponse, access: Access) -> bool:
        if refusal.status == HTTPStatus.UNAUTHORIZED:
            await self._credentials.refused(access)
            return await self._credentials.current() != access
        delay = refusal.headers.get("Retry-After", "")
        is_overload = (
            refusal.status == HTTPStatus.TOO_MANY_REQUESTS
            or refusal.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        )
        if not (is_overload and delay.isdecimal()):
            return False
        await asyncio.sleep(min(int(delay), MAX_RETRY_AFTER))
        return True


async def _note_connecting(session: object, context: SimpleNamespace, made: object) -> None:
    # To raise here would leak the connection.
    context.has_connected = True


async def _guard_again(session: object, context: SimpleNamespace, sending: object) -> None:
    """Connecting may outlast a Lease. Despite its signal's name, this precedes the first byte."""
    if hasattr(context, "has_connected"):
        context.trace_request_ctx["guard"]()


async def _guard_body(session: object, context: SimpleNamespace, sending: object) -> None:
    """The body may go a turn of the loop later, and a process can be frozen in any turn."""
    context.trace_request_ctx["guard"]()


def _is_rate_limited(request: Request) -> bool:
    """A Lease's renewal must never queue behind the work that it permits.

    Reading kubelets has a limit of its own.
    """
    if request.path.startswith("/api/v1/nodes/") and "/proxy/" in request.path:
        return False
    is_lease = request.path.startswith("/apis/coordination.k8s.io/")
    return not is_lease and "watch" not in request.params


def _is_outage(cause: Exception) -> bool:
    """A slow answer is none: a single dead kubelet causes those all day."""
    is_slow = isinstance(cause, aiohttp.SocketTimeoutError)
    return isinstance(cause, aiohttp.ClientConnectionError) and not is_slow


def _describe(cause: Exception, access: Access) -> str:
    match cause:
        case TimeoutError():
            detail = "timed out"
        case aiohttp.ClientConnectorCertificateError():
            detail = f"its certificate is not trusted ({cause.certificate_error})"
        case aiohttp.ClientConnectorError():
            detail = str(cause.os_error.strerror or cause.os_error)
        case aiohttp.ClientResponseError():
            # Its own text holds the proxy's address, password included.
            detail = f"{cause.status} {cause.message}"
        case _:
            detail = str(cause) or type(cause).__name__
    return f"no answer from the API server at {access.server}: {detail}"
