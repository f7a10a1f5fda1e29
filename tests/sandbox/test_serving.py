import asyncio
import contextlib
import http.client
import socket
import ssl

import pytest
from aiohttp import web

from nodesmith.sandbox.network.serving import serving
from nodesmith.sandbox.pki import LOOPBACK, Pki
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("serving") / "pki")


@pytest.fixture
def tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.api_server)
    return context


@pytest.fixture
def accepted(monkeypatch):
    sockets, accept = [], socket.socket.accept

    def recording(listener):
        client, address = accept(listener)
        sockets.append(client)
        return client, address

    monkeypatch.setattr(socket.socket, "accept", recording)
    return sockets


def answering():
    async def answer(request):
        return web.Response()

    return web.ServerRunner(web.Server(answer))


async def test_a_client_that_never_answers_keeps_no_socket_open(pki, tls, accepted):
    trust = ssl.create_default_context(cafile=pki.ca_file)
    with contextlib.ExitStack() as clients:
        async with serving(answering(), LOOPBACK, tls) as port:
            client = http.client.HTTPSConnection(LOOPBACK, port, context=trust)
            clients.callback(client.close)
            await asyncio.to_thread(client.request, "GET", "/")
            assert await asyncio.to_thread(lambda: client.getresponse().read()) == b""
        assert [each.fileno() for each in accepted] == [-1]


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("turns", range(8))
async def test_a_client_on_its_way_in_or_in_its_handshake_is_hung_up_on(
    turns, secure, tls, accepted
):
    with socket.socket() as client:
        client.settimeout(PATIENCE)
        async with serving(answering(), LOOPBACK, tls if secure else None) as port:
            client.connect((LOOPBACK, port))
            for _ in range(turns):
                await asyncio.sleep(0)
        assert [each.fileno() for each in accepted] in ([], [-1])
        with contextlib.suppress(ConnectionResetError):
            assert client.recv(1) == b""
