"""Calls in both directions over one NRI socket."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import TypeVar

from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Protobuf

from nodesmith.devices.nri.framing import Connection, Decoder, Kind, Message, ProtocolError, encode
from nodesmith.devices.nri.nri_pb2 import Request, Response, Status
from nodesmith.errors import NodesmithError
from nodesmith.kube.tasks import task_group
from nodesmith.runtime.conditions import MAX_MESSAGE, shorten

UNKNOWN, INVALID_ARGUMENT, UNIMPLEMENTED = 2, 3, 12
# A runtime makes one call at a time.
MAX_OPEN_CALLS = 256
_READ_BYTES = 64 * 1024

_ProtobufT = TypeVar("_ProtobufT", bound=Protobuf)


class StatusError(NodesmithError):
    """An answer that is an error, with its gRPC code."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def parse(kind: type[_ProtobufT], data: bytes) -> _ProtobufT:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise StatusError(INVALID_ARGUMENT, f"the message is no {kind.__name__}") from None


class Peer:
    """`handle` returns the payload that answers a call, or raises a NodesmithError."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        handle: Callable[[Request], Awaitable[bytes]],
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._handle = handle
        self._streams = itertools.count(1, 2)
        self._awaited: dict[int, asyncio.Future[bytes]] = {}
        self._open_calls = 0

    async def run(self) -> None:
        """Read and answer, until it raises ProtocolError or OSError."""
        decoder = Decoder()
        async with task_group() as answers:
            while data := await self._reader.read(_READ_BYTES):
                for message in decoder.feed(data):
                    match message.connection, message.kind:
                        case Connection.PLUGIN, Kind.REQUEST:
                            self._admit(message)
                            answers.create_task(self._answer(message))
                        case Connection.RUNTIME, Kind.RESPONSE:
                            if awaited := self._awaited.pop(message.stream, None):
                                awaited.set_result(message.data)
                # A peer that reads no answers gets no more of its calls read.
                await self._writer.drain()
            raise ConnectionError("the runtime closed the connection")

    async def call(self, service: str, method: str, request: Protobuf) -> bytes:
        """Return the answer's payload, or raise StatusError. It needs `run` to be running."""
        stream = next(self._streams)
        awaited = self._awaited[stream] = asyncio.get_running_loop().create_future()
        body = Request(service=service, method=method, payload=request.SerializeToString())
        self._send(Message(Connection.RUNTIME, stream, Kind.REQUEST, body.SerializeToString()))
        response = parse(Response, await asyncio.shield(awaited))
        if response.status.code:
            raise StatusError(response.status.code, f"{method} failed: {response.status.message}")
        return response.payload

    def _admit(self, call: Message) -> None:
        if call.stream % 2 == 0:
            raise ProtocolError(f"a call has the even stream id {call.stream}")
        if self._open_calls == MAX_OPEN_CALLS:
            raise ProtocolError(f"more than {MAX_OPEN_CALLS} calls are open at once")
        self._open_calls += 1

    async def _answer(self, call: Message) -> None:
        try:
            response = Response(payload=await self._handle(parse(Request, call.data)))
        except NodesmithError as error:
            code = error.code if isinstance(error, StatusError) else UNKNOWN
            response = Response(status=Status(code=code, message=shorten(str(error), MAX_MESSAGE)))
        self._open_calls -= 1
        self._send(call._replace(kind=Kind.RESPONSE, data=response.SerializeToString()))

    def _send(self, message: Message) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode(message))
