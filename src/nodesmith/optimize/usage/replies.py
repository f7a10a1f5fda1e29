"""Reading from servers that are not the API server: whom to trust, and how much to take."""

import ssl
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path

from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.credentials.connection import read
from nodesmith.kube.credentials.tls import client_context, trust
from nodesmith.kube.errors import CredentialsError


class TooLargeError(NodesmithError):
    """A reply went past its limit, and was given up."""


async def limited(chunks: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise TooLargeError(f"the reply is larger than {limit / 2**20:g} MiB")
        yield chunk


async def read_all(chunks: AsyncIterable[bytes], limit: int) -> bytes:
    return b"".join([chunk async for chunk in limited(chunks, limit)])


def trusting(ca_file: str) -> ssl.SSLContext:
    """Return a context that trusts this bundle alone, or raise InputError."""
    context = client_context(verify=True)
    try:
        trust(context, read(Path(ca_file), "CA file"))
    except (CredentialsError, ValueError, ssl.SSLError) as error:
        raise InputError(f"{ca_file} is not a usable CA file: {error}") from error
    return context
