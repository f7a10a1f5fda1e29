"""Both ends of a gRPC service, from its descriptor."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from nodesmith.devices.agent.sockets import socket_address
from nodesmith.devices.plugin.protocol import dra_pb2, health_pb2, registration_pb2
from nodesmith.errors import NodesmithError

REGISTRATION: ServiceDescriptor = registration_pb2.DESCRIPTOR.services_by_name["Registration"]
DRA: ServiceDescriptor = dra_pb2.DESCRIPTOR.services_by_name["DRAPlugin"]
HEALTH: ServiceDescriptor = health_pb2.DESCRIPTOR.services_by_name["Health"]

Methods = Mapping[str, Callable[[Any], Awaitable[Message]]]


class RefusedError(NodesmithError):
    """Raised by a method, to answer with a gRPC status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@asynccontextmanager
async def serving(
    address: str, service: ServiceDescriptor, methods: Methods
) -> AsyncIterator[None]:
    server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
    handlers = {name: _handler(service, name, method) for name, method in methods.items()}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(service.full_name, handlers)]
    )
    try:
        server.add_insecure_port(address)
    except RuntimeError as error:
        raise NodesmithError(f"cannot listen on {address}") from error
    try:
        await server.start()
        yield
    finally:
        await server.stop(None)


@asynccontextmanager
async def serving_socket(
    path: Path, service: ServiceDescriptor, methods: Methods
) -> AsyncIterator[Callable[[], bool]]:
    """Listen at `path` in place of whatever is there, and remove the socket afterwards.

    Yields a test of whether the socket is still there.
    """
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # noqa: ASYNC240
    with socket_address(path) as address:
        async with serving(f"unix:{quote(address)}", service, methods):
            ours = _inode(path)
            yield lambda: ours is not None and _inode(path) == ours


async def call(
    path: Path, service: ServiceDescriptor, name: str, request: Message, timeout: float
) -> Any:
    """Make one call on a connection of its own. Raises grpc.RpcError, or OSError."""
    answer = GetMessageClass(service.methods_by_name[name].output_type)
    # A shared pool would take two sockets for one when their addresses have the same descriptor.
    options = [("grpc.use_local_subchannel_pool", 1)]
    with socket_address(path) as address:
        async with grpc.aio.insecure_channel(f"unix:{quote(address)}", options) as channel:
            method: Any = channel.unary_unary(f"/{service.full_name}/{name}")
            return answer.FromString(await method(request.SerializeToString(), timeout=timeout))


def _inode(path: Path) -> int | None:
    try:
        return path.lstat().st_ino
    except FileNotFoundError:
        return None


def _handler(
    service: ServiceDescriptor, name: str, method: Callable[[Any], Awaitable[Message]]
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    request = GetMessageClass(service.methods_by_name[name].input_type)

    async def handle(body: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            return (await method(request.FromString(body))).SerializeToString()
        except DecodeError:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"not a {request.__name__}")
        except RefusedError as refusal:
            await context.abort(refusal.code, str(refusal))

    return grpc.unary_unary_rpc_method_handler(handle)
