import asyncio
import contextlib
import http.client
import ssl

from aiohttp import web

from nodesmith.sandbox.network.ending import cut_off
from nodesmith.sandbox.pki import LOOPBACK, Pki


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
