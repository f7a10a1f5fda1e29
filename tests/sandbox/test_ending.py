import asyncio
import contextlib
import http.client
import socket
import ssl

import pytest
from aiohttp import web

from nodesmith.sandbox.network.ending import cut_off, stop_accepting
from nodesmith.sandbox.pki import LOOPBACK, Pki
from tests.support.waiting import PATIENCE


async def test_a_client_that_never_answers_keeps_no_socket_open(tmp_path):
    pki, accepted = Pki(tmp_path / "pki"), []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pki.api_server)

    async def answer(request):
        accepted.append(request.transport.get_extra_info("socket"))
        return web.Response()

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
    trust = ssl.create_default_context(cafile=pki.ca_file)
    client = http.client.HTTPSConnection(*runner.addresses[0], context=trust)
    with contextlib.closing(client):
        await asyncio.to_thread(lambda: client.request("GET", "/") or client.getresponse().read())
        await cut_off(runner)
        assert [each.fileno() for each in accepted] == [-1]


@pytest.mark.parametrize("turns", range(6))
async def test_a_client_on_its_way_in_is_handed_over_or_refused(turns):
    server = await asyncio.start_server(lambda _, writer: writer.transport.abort(), LOOPBACK, 0)
    with socket.create_connection(server.sockets[0].getsockname(), timeout=PATIENCE) as client:
        for _ in range(turns):
            await asyncio.sleep(0)
        await stop_accepting(server)
        with contextlib.suppress(ConnectionResetError):
            assert await asyncio.to_thread(client.recv, 1) == b""
