"""The proxy through which every nodesmith process reaches the API server, as itself."""

import asyncio
import base64
import contextlib
import functools
import json
import ssl
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from nodesmith.kube.connector import TidyConnector
from nodesmith.sandbox.network.serving import serving
from nodesmith.sandbox.pki import LOOPBACK

_PASSED_ON = ("Authorization", "Accept", "Content-Type", "Impersonate-User", "User-Agent")
_PASSED_BACK = ("Content-Type", "Retry-After")


@dataclass(eq=False)
class Call:
    # An operator's name, or a pod's.
    actor: str
    method: str
    url: URL
    token: str = ""
    body: bytes = b""
    # The server's own, if the call got that far.
    status: int = 0
    answer: bytes = b""

    @property
    def path(self):
        return self.url.path

    @property
    def is_watch(self):
        return "watch" in self.url.query

    @property
    def is_lease(self):
        return self.path.startswith("/apis/coordination.k8s.io/")

    @property
    def is_write(self):
        is_question = "dryRun" in self.url.query or self.path.endswith("reviews")
        return self.method != "GET" and not is_question

    @property
    def is_work(self):
        """Whether it is a write that has no place at rest."""
        return self.is_write and not self.is_lease and "/usagecheckpoints" not in self.path

    @property
    def is_operators(self):
        return self.actor.startswith("operator")

    def __str__(self):
        return f"{self.actor}: {self.method} {self.path}"


HANG_UP = object()


class Gateway:
    """Each list holds functions of a Call.

    Those in `before` are awaited. They and those in `after` may return what the
    caller gets instead: an answer or HANG_UP. A watch waits while one in `stalls` says so.
    """

    def __init__(self, plane, session):
        self.before, self.after, self.stalls = [], [], []
        # These are told of each call: as it comes, and with what the caller gets.
        self.on_arrival, self.on_answer = [], []
        self.operators_by_token = {}
        self.tokens = {}
        self.watches = {}
        self.port = 0
        self._server = URL(plane.url)
        self._trust = ssl.create_default_context(cafile=plane.pki.ca_file)
        self._session = session

    @property
    def url(self):
        return f"https://{LOOPBACK}:{self.port}"

    def cut(self, chosen):
        """Hang up on the chosen watches, and return them."""
        calls = [call for call in self.watches if chosen(call)]
        for call in calls:
            self.watches[call].abort()
        return calls

    async def handle(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        actor = self.operators_by_token.get(token) or _pod_of(token)
        self.tokens[actor] = token
        call = Call(actor, request.method, request.rel_url, token, await request.read())
        for listener in self.on_arrival:
            listener(call)
        # A server finishes a write whose sender has died.
        answering = self._answer(request, call)
        answer = await (asyncio.shield(answering) if call.is_write else answering)
        if answer is not HANG_UP:
            return answer
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _answer(self, request, call):
        for rule in list(self.before):
            if (answer := await rule(call)) is not None:
                break
        else:
            try:
                answer = await self._forward(request, call)
            except (aiohttp.ClientError, OSError):
                answer = HANG_UP
        for listener in self.on_answer:
            listener(call, answer)
        return answer

    async def _forward(self, request, call):
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        async with self._session.request(
            call.method,
            self._server.join(call.url),
            data=call.body or None,
            headers=headers | {"Accept-Encoding": "identity"},
            ssl=self._trust,
        ) as real:
            call.status = real.status
            headers = {name: real.headers[name] for name in _PASSED_BACK if name in real.headers}
            if call.is_watch and real.ok:
                return await self._stream(request, call, real, headers)
            call.answer = await real.read()
        for rule in self.after:
            if (answer := rule(call)) is not None:
                return answer
        return web.Response(status=call.status, body=call.answer, headers=headers)

    async def _stream(self, request, call, real, headers):
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        self.watches[call] = request.transport
        try:
            async for chunk in real.content.iter_any():
                while any(stall(call) for stall in self.stalls):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                await response.write(chunk)
        finally:
            del self.watches[call]
        return response


@contextlib.contextmanager
def among(rules, rule):
    """Keep `rule` in one of a Gateway's lists during the block."""
    rules.append(rule)
    try:
        yield
    finally:
        rules.remove(rule)


def status(code, reason, message):
    """Return an error as the API server words it."""
    said = {"code": code, "reason": reason, "message": message}
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", **said}


def failure(code, reason, message, **headers):
    return web.json_response(status(code, reason, message), status=code, headers=headers)


@functools.lru_cache(256)
def _pod_of(token):
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return claims["kubernetes.io"]["pod"]["name"]


@contextlib.asynccontextmanager
async def open_gateway(plane):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*plane.pki.issue("gateway"))
    connector, never = TidyConnector(limit=0), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(connector=connector, timeout=never) as session:
        gateway = Gateway(plane, session)
        server = web.Server(gateway.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        async with serving(runner, LOOPBACK, tls) as gateway.port:
            try:
                yield gateway
            finally:
                gateway.cut(lambda call: True)
