"""Which checkpoint holds a container's history, and in which form. No I/O.

A shard is a prefix of the bits of a hash of the container's key, and of those that exist, the
longest that matches holds it. The prefix is in the checkpoint's name. So we know whose histories
are missing when one cannot be read, and a split that stops halfway loses and repeats nothing.
"""

import base64
import hashlib
import re
from collections.abc import Container, Iterable, Mapping

import msgspec

from nodesmith.errors import InputError
from nodesmith.optimize.api.history import CheckpointSpec
from nodesmith.optimize.usage.store import ContainerKey

FORMAT = 1
ROOT = ""

Packed = Mapping[ContainerKey, bytes]

_BITS = 32
_NAME = re.compile(f"usage(?:-([01]{{1,{_BITS}}}))?")


def name_of(shard: str) -> str:
    return f"usage-{shard}" if shard else "usage"


def shard_named(name: str) -> str | None:
    found = _NAME.fullmatch(name)
    return (found[1] or ROOT) if found else None


def shard_of(key: ContainerKey, shards: Container[str]) -> str:
    digest = hashlib.blake2b("/".join(key).encode(), digest_size=_BITS // 8).digest()
    bits = f"{int.from_bytes(digest):0{_BITS}b}"
    while bits and bits not in shards:
        bits = bits[:-1]
    return bits


def by_shard(keys: Iterable[ContainerKey], shards: Container[str]) -> dict[str, list[ContainerKey]]:
    groups: dict[str, list[ContainerKey]] = {}
    for key in keys:
        groups.setdefault(shard_of(key, shards), []).append(key)
    return groups


def split(shard: str, histories: Packed, max_bytes: int) -> dict[str, Packed]:
    """Return the shard or, if it is too large, longer ones that share its histories."""
    # Base64 makes four of three, and each entry has a few bytes of framing.
    size = sum(len(data) + len("".join(key)) + 16 for key, data in histories.items()) * 4 // 3
    if size <= max_bytes or len(histories) == 1 or len(shard) == _BITS:
        return {shard: histories}
    parts: dict[str, Packed] = {}
    for half, keys in by_shard(histories, (f"{shard}0", f"{shard}1")).items():
        parts |= split(half, {key: histories[key] for key in keys}, max_bytes)
    return parts


def encode(histories: Packed) -> str:
    return base64.b64encode(msgspec.msgpack.encode(sorted(histories.items()))).decode()


def decode(spec: CheckpointSpec) -> Packed:
    """Raises InputError unless each history in it can be read."""
    from nodesmith.optimize.usage.packing import check

    if spec.format != FORMAT:
        raise InputError(f"its format is {spec.format}, and this nodesmith reads {FORMAT}")
    try:
        content = base64.b64decode(spec.data, validate=True)
        histories = dict(msgspec.msgpack.decode(content, type=list[tuple[ContainerKey, bytes]]))
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"its data is damaged: {error}") from error
    for packed in histories.values():
        check(packed)
    return histories
