"""The little of netlink that it takes to ask Linux a question."""

import errno
import os
import socket
import struct
from collections.abc import Iterator, Mapping

ROUTE = 0
GENERIC = 16
TIMEOUT = 2.0

_MESSAGE = struct.Struct("=IHHII")  # Length, type, flags, sequence number, port.
_ATTRIBUTE = struct.Struct("=HH")  # Length, type.
_STATUS = struct.Struct("=i")
_REQUEST, _DUMP = 0x1, 0x300
_ERROR, _DONE = 2, 3
_TYPE_BITS = 0x3FFF
_LONGEST_DATAGRAM = 1 << 16


def connect(protocol: int) -> socket.socket:
    channel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
    channel.settimeout(TIMEOUT)
    return channel


def ask(protocol: int, kind: int, payload: bytes, *, dump: bool = False) -> list[bytes]:
    """Return the payloads of the answer: one, or with `dump` any number. Failure is an OSError."""
    flags = _REQUEST | (_DUMP if dump else 0)
    answers: list[bytes] = []
    with connect(protocol) as channel:
        channel.send(_MESSAGE.pack(_MESSAGE.size + len(payload), kind, flags, 1, 0) + payload)
        while dump or not answers:
            for answer_kind, body in _records(_MESSAGE, channel.recv(_LONGEST_DATAGRAM)):
                if answer_kind not in (_ERROR, _DONE):
                    answers.append(body)
                elif code := -_STATUS.unpack_from(body.ljust(_STATUS.size, b"\0"))[0]:
                    raise OSError(code, os.strerror(code))
                else:
                    return answers
    return answers


def pack_attributes(attributes: Mapping[int, bytes]) -> bytes:
    return b"".join(
        _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes.items()
    )


def unpack_attributes(data: bytes) -> dict[int, bytes]:
    return {kind & _TYPE_BITS: value for kind, value in _records(_ATTRIBUTE, data)}


def as_text(value: bytes) -> str:
    return os.fsdecode(value.partition(b"\0")[0])


def _records(header: struct.Struct, data: bytes) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes both begin with their length and type, and are padded to 4 bytes."""
    start = 0
    while start + header.size <= len(data):
        length, kind, *_ = header.unpack_from(data, start)
        if not header.size <= length <= len(data) - start:
            raise OSError(errno.EBADMSG, "netlink gave a record of an impossible length")
        yield kind, data[start + header.size : start + length]
        start += length + -length % 4
