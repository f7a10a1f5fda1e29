"""Writing a downloaded report to disk."""

import bz2
import secrets
from collections.abc import AsyncIterable, Iterator
from pathlib import Path

from nodesmith.compliance.results import store
from nodesmith.errors import InputError

MAX_UNPACKED = 1024 * 1024 * 1024

_CHUNK = 1024 * 1024


async def save_report(
    chunks: AsyncIterable[bytes], name: str, folder: Path, limit: int = MAX_UNPACKED
) -> Path:
    """Save the file `name` of a volume as plain XML. It appears whole, or not at all."""
    if not store.is_report(name):
        raise InputError(f"{name!r} is not the name of a report")
    is_packed = name.endswith(store.COMPRESSED)
    target = folder / (name.removesuffix(store.COMPRESSED) + store.PLAIN if is_packed else name)
    partial = folder / f".partial-{secrets.token_hex(8)}"
    decompressor, received = bz2.BZ2Decompressor(), 0
    try:
        with partial.open("xb") as file:
            async for chunk in chunks:
                if (received := received + len(chunk)) > store.MAX_REPORT:
                    raise InputError(f"{name} is over the limit of {store.MAX_REPORT >> 20} MiB")
                for piece in _unpacked(decompressor, chunk, name) if is_packed else (chunk,):
                    if file.tell() + len(piece) > limit:
                        raise InputError(f"{name} unpacks to over the limit of {limit >> 20} MiB")
                    file.write(piece)
        if is_packed and not decompressor.eof:
            raise InputError(f"{name} is cut short")
        return partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _unpacked(decompressor: bz2.BZ2Decompressor, chunk: bytes, name: str) -> Iterator[bytes]:
    try:
        yield decompressor.decompress(chunk, _CHUNK)
        while not (decompressor.needs_input or decompressor.eof):
            yield decompressor.decompress(b"", _CHUNK)
    except (OSError, EOFError) as error:
        raise InputError(f"{name} is not valid bzip2: {error}") from None
