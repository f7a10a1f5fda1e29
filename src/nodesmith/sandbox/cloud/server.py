"""The simulated cloud's API, on loopback and for holders of its token."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from http import HTTPStatus

import msgspec
from aiohttp import web

from nodesmith.kube.tasks import task_group
from nodesmith.machines.driver import Code, DriverError
from nodesmith.sandbox.cloud.cloud import Boot, Cloud
from nodesmith.sandbox.cloud.wire import TOKEN_KEY, Call, Failure, Operation
from nodesmith.sandbox.network.serving import serving

_LOOPBACK = "127.0.0.1"


@contextlib.asynccontextmanager
async def open_cloud(boot: Boot | None = None) -> AsyncIterator[Cloud]:
    """Run a cloud during the block. Without `boot`, its VMs are only records."""
    async with task_group() as tasks:
        cloud = Cloud(tasks, boot)
        api = _Api(cloud, tasks)
        app = web.Application()
        app.router.add_post("/v1/{operation}", api.handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        try:
            async with serving(runner, _LOOPBACK) as port:
                cloud.endpoint = f"http://{_LOOPBACK}:{port}"
                try:
                    yield cloud
                finally:
                    await api.close()
        finally:
            await cloud.switch_off(*cloud.vms)


class _Api:
    def __init__(self, cloud: Cloud, tasks: asyncio.TaskGroup) -> None:
        self._cloud = cloud
        self._tasks = tasks
        self._calls: set[asyncio.Task[web.Response]] = set()
        self._is_open = True

    async def handle(self, request: web.Request) -> web.Response:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(offered, f"Bearer {self._cloud.token}".encode()):
            return _refusal(Code.UNAUTHENTICATED, f"the Secret's `{TOKEN_KEY}` is not this cloud's")
        try:
            operation: Operation = msgspec.convert(request.match_info["operation"], Operation)
            call = msgspec.json.decode(await request.read(), type=Call)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _refusal(Code.INVALID_ARGUMENT, f"the request is unreadable: {error}")
        if not self._is_open:
            return _refusal(Code.UNAVAILABLE, "the cloud is closing")
        # In the cloud's own group, so that a hook's failed assertion ends the block that opened it.
        task = self._tasks.create_task(self._answer(request, operation, call))
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        return await task

    async def close(self) -> None:
        """End the calls that a hook still holds."""
        self._is_open = False
        for task in self._calls:
            task.cancel()
        if self._calls:
            await asyncio.wait(self._calls)

    async def _answer(self, request: web.Request, operation: Operation, call: Call) -> web.Response:
        try:
            return _reply(HTTPStatus.OK, await self._cloud.answer(operation, call))
        except DriverError as error:
            return _refusal(error.code, str(error))
        except ConnectionError:
            if request.transport:
                request.transport.abort()
            return web.Response()


def _refusal(code: Code, message: str) -> web.Response:
    return _reply(HTTPStatus.UNPROCESSABLE_ENTITY, Failure(code=code, message=message))


def _reply(status: int, body: object) -> web.Response:
    encoded = msgspec.json.encode(body)
    return web.Response(status=status, body=encoded, content_type="application/json")
