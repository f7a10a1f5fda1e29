"""The proxy through which the API server reaches nodes and pods, and nothing else."""

import asyncio
import contextlib
import functools
import os
import re
import socket
import threading
from asyncio import StreamReader, StreamWriter
from collections.abc import Iterator
from pathlib import Path

from nodesmith.kube.tasks import race
from nodesmith.sandbox.network.addresses import Addresses
from nodesmith.sandbox.network.relay import Streams, relay

# In the API server's working directory.
SOCKET = "egress.sock"
CONFIGURATION = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": "cluster",
            "connection": {
                "proxyProtocol": "HTTPConnect",
                "transport": {"uds": {"udsName": SOCKET}},
            },
        }
    ],
}
_CONNECT = re.compile(r"CONNECT ([0-9.]+):([0-9]{1,5}) ")


@contextlib.contextmanager
def egress_proxy(directory: Path, addresses: Addresses) -> Iterator[None]:
    """Serve during the block, in a thread, since a control plane's owner may have no event loop."""
    route, stop = functools.partial(_route, addresses), asyncio.Event()
    with _listen(directory) as listener, contextlib.closing(asyncio.new_event_loop()) as loop:
        serving = race(relay(listener, route), stop.wait())
        thread = threading.Thread(target=loop.run_until_complete, args=[serving], daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()


def _listen(directory: Path) -> socket.socket:
    (directory / SOCKET).unlink(missing_ok=True)
    descriptor = os.open(directory, os.O_PATH)
    try:
        # A socket's path has at most 107 bytes, and the folder's alone may have more.
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"/proc/self/fd/{descriptor}/{SOCKET}")
        listener.listen()
        return listener
    finally:
        os.close(descriptor)


async def _route(
    addresses: Addresses, reader: StreamReader, writer: StreamWriter
) -> Streams | None:
    try:
        asked = _CONNECT.match((await reader.readuntil(b"\r\n\r\n")).decode("latin-1"))
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        return None
    if not (asked and (local := addresses.local(asked[1]))):
        writer.write(b"HTTP/1.1 403 No node or pod of the sandbox has this address\r\n\r\n")
        return None
    try:
        server = await asyncio.open_connection(local, int(asked[2]))
    except (OSError, OverflowError):
        writer.write(b"HTTP/1.1 503 connection refused\r\n\r\n")
        return None
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return server
