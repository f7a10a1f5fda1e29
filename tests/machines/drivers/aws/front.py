"""What EC2 does and moto does not: idempotent launches, late reads, lost replies, refusals."""

import asyncio
from collections import defaultdict, deque
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import aiohttp
from aiohttp import web

from nodesmith.sandbox.network.serving import serving

_NOTHING = "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"


def reply(text, status=200):
    async def fault(front, request, form):
        return web.Response(text=text, status=status)

    return fault


def refuse(code, status=400, message="refused"):
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return reply(f"<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>", status)


async def passing(front, request, form):
    status, body = await front.answer(request, form)
    return web.Response(status=status, body=body)


async def cut(front, request, form):
    """The request never arrives."""
    request.transport.abort()
    return web.Response()


async def lose_reply(front, request, form):
    await front.answer(request, form)
    return await cut(front, request, form)


async def lagging(front, request, form):
    """A server that has not heard of any instance yet."""
    fault = refuse("InvalidInstanceID.NotFound") if "InstanceId.1" in form else reply(_NOTHING)
    return await fault(front, request, form)


class Front:
    """`faults[action]` are used up in order; `always[action]` applies after them."""

    def __init__(self, session, behind):
        self._session, self._behind = session, behind
        self._launches = {}
        self._one_at_a_time = asyncio.Lock()
        self.faults = defaultdict(deque)
        self.always = {}
        self.requests = []

    def sent(self, action):
        return [form for form, _ in self.requests if form["Action"] == action]

    async def handle(self, request):
        form = dict(parse_qsl(await request.text(), keep_blank_values=True))
        self.requests.append((form, request.headers))
        queued = self.faults[form["Action"]]
        fault = queued.popleft() if queued else self.always.get(form["Action"], passing)
        return await fault(self, request, form)

    async def answer(self, request, form):
        # moto is not thread-safe.
        async with self._one_at_a_time:
            if form["Action"] != "RunInstances":
                return await self._forward(request)
            token = form["ClientToken"]
            if len(token) > 64 or not token.isascii():
                return await self._refusal("InvalidParameterValue")
            # With a subnet, a token counts within its zone. Here each subnet is one.
            key = (form["NetworkInterface.1.SubnetId"], token)
            if key not in self._launches:
                status, body = await self._forward(request)
                if status != 200:
                    return status, body
                self._launches[key] = (form, body)
            first, body = self._launches[key]
            if form != first:
                return await self._refusal("IdempotentParameterMismatch")
            return 200, body

    async def _refusal(self, code):
        response = await refuse(code)(self, None, None)
        return response.status, response.body

    async def _forward(self, request):
        names = ("Authorization", "Content-Type")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        body = await request.read()
        async with self._session.post(self._behind, data=body, headers=headers) as response:
            return response.status, await response.read()


@asynccontextmanager
async def open_front(behind):
    async with aiohttp.ClientSession() as session:
        front = Front(session, behind)
        app = web.Application()
        app.router.add_post("/", front.handle)
        async with serving(web.AppRunner(app, access_log=None), "127.0.0.1") as port:
            front.url = f"http://127.0.0.1:{port}"
            yield front
