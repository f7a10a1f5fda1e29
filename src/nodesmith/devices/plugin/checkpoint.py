"""The checkpoint's bytes: `{"version": 1, "checksum": CRC-32 of the claims, "claims": [...]}`."""

import zlib
from collections.abc import Iterable
from typing import Any

import msgspec

from nodesmith.devices.plugin.record import ClaimRecord
from nodesmith.errors import NodesmithError

VERSION = 1


class LostCheckpointError(NodesmithError):
    """`reason` is that of the condition and the Event."""

    def __init__(self, reason: str, problem: str) -> None:
        super().__init__(problem)
        self.reason = reason


class _Envelope(msgspec.Struct):
    version: int | None = None
    checksum: Any = None
    claims: msgspec.Raw = msgspec.Raw()
    # dra-driver-sriov's.
    v1: msgspec.Raw = msgspec.Raw()


def encode(claims: Iterable[bytes]) -> list[bytes]:
    """Return the pieces of a file of encoded records. A change need encode only its own."""
    body = b"[%b]" % b",\n".join(claims)
    return [b'{"version":%d,"checksum":%d,"claims":' % (VERSION, zlib.crc32(body)), body, b"}\n"]


def decode(content: bytes) -> list[ClaimRecord]:
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
        if envelope.version is None and envelope.v1:
            raise LostCheckpointError("ForeignCheckpoint", "was written by dra-driver-sriov")
        if (envelope.version or 0) > VERSION:
            problem = f"has version {envelope.version}, and this release reads only {VERSION}"
            raise LostCheckpointError("NewerCheckpoint", problem)
        if (envelope.version, envelope.checksum) != (VERSION, zlib.crc32(envelope.claims)):
            raise ValueError("its version or its checksum is wrong")
        return msgspec.json.decode(envelope.claims, type=list[ClaimRecord])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise LostCheckpointError("CorruptCheckpoint", f"is corrupt ({error})") from None
