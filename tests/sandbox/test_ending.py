import asyncio
import contextlib
import socket

import pytest

from nodesmith.sandbox.network.ending import stop_accepting
from nodesmith.sandbox.pki import LOOPBACK
from tests.support.waiting import PATIENCE


@pytest.mark.parametrize("turns", range(6))
async def test_a_client_on_its_way_in_is_handed_over_or_refused(turns):
    server = await asyncio.start_server(lambda _, writer: writer.transport.abort(), LOOPBACK, 0)
    with socket.create_connection(server.sockets[0].getsockname(), timeout=PATIENCE) as client:
        for _ in range(turns):
            await asyncio.sleep(0)
        await stop_accepting(server)
        with contextlib.suppress(ConnectionResetError):
            assert await asyncio.to_thread(client.recv, 1) == b""
