"""The two layers of an NRI socket: ttrpc messages inside a multiplexer's frames. No I/O.

Each connection of the multiplexer is a byte stream, so a frame may end anywhere in a message.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

from nodesmith.errors import NodesmithError

MAX_MESSAGE = 4 << 20
# The runtime reads through a buffer of this size, and fails on a frame that does not fit it.
MAX_SENT_FRAME = 4096

_FRAME = struct.Struct(">II")
_HEADER = struct.Struct(">IIBB")
_MAX_FRAME = _HEADER.size + MAX_MESSAGE


class ProtocolError(NodesmithError):
    """What came over the socket is not NRI, and the connection is of no further use."""


class Connection(IntEnum):
    """Named for the side that is called."""

    PLUGIN = 1
    RUNTIME = 2


class Kind(IntEnum):
    REQUEST = 1
    RESPONSE = 2


class Message(NamedTuple):
    connection: Connection
    stream: int
    # A `Kind`, or a type of message that NRI has no use for.
    kind: int
    data: bytes


def encode(message: Message) -> bytes:
    whole = _HEADER.pack(len(message.data), message.stream, message.kind, 0) + message.data
    parts = (whole[at : at + MAX_SENT_FRAME] for at in range(0, len(whole), MAX_SENT_FRAME))
    return b"".join(_FRAME.pack(message.connection, len(part)) + part for part in parts)


class Decoder:
    """Takes a socket's bytes in any pieces. It holds less than one message for each connection."""

    def __init__(self) -> None:
        self._streams = {connection: bytearray() for connection in Connection}
        self._frame_header = bytearray()
        self._connection = Connection.PLUGIN
        self._rest_of_frame = 0

    @property
    def held(self) -> int:
        return len(self._frame_header) + sum(map(len, self._streams.values()))

    def feed(self, data: bytes) -> list[Message]:
        """Return the messages that are now whole, or raise ProtocolError."""
        messages: list[Message] = []
        rest = memoryview(data)
        while rest:
            if self._rest_of_frame:
                part = rest[: self._rest_of_frame]
                self._rest_of_frame -= len(part)
                self._streams[self._connection] += part
                messages += self._whole_messages()
            else:
                part = rest[: _FRAME.size - len(self._frame_header)]
                self._frame_header += part
                if len(self._frame_header) == _FRAME.size:
                    self._begin_frame()
            rest = rest[len(part) :]
        return messages

    def _begin_frame(self) -> None:
        connection, length = _FRAME.unpack(self._frame_header)
        self._frame_header.clear()
        if connection not in self._streams:
            raise ProtocolError(f"a frame is for connection {connection}, which NRI does not have")
        if length > _MAX_FRAME:
            raise ProtocolError(f"a frame has {length} bytes, and the limit is {_MAX_FRAME}")
        self._connection, self._rest_of_frame = Connection(connection), length

    def _whole_messages(self) -> list[Message]:
        messages: list[Message] = []
        pending = self._streams[self._connection]
        while len(pending) >= _HEADER.size:
            length, stream, kind, _ = _HEADER.unpack_from(pending)
            if length > MAX_MESSAGE:
                raise ProtocolError(f"a message has {length} bytes, and the limit is {MAX_MESSAGE}")
            if len(pending) < (end := _HEADER.size + length):
                break
            data = bytes(pending[_HEADER.size : end])
            messages.append(Message(self._connection, stream, kind, data))
            del pending[:end]
        return messages
