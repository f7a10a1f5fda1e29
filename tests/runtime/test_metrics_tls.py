import asyncio
import socket
import ssl
import time
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from nodesmith.errors import InputError
from nodesmith.kube.credentials.tls import client_context, present, trust
from nodesmith.runtime import metrics_tls
from nodesmith.runtime.certificates import Authority
from nodesmith.runtime.listeners import serve_metrics
from nodesmith.runtime.metrics_tls import MutualTls

HOST = "127.0.0.1"
SERVING, OURS, THEIRS = (Authority.create(name) for name in ("serving", "ours", "theirs"))
NO_ANSWER = None


class Scraper:
    """A client that resumes its last session whenever it can."""

    def __init__(self, port, authority, version):
        self._port = port
        self._session = None
        self._context = client_context(verify=True)
        self._context.maximum_version = version
        trust(self._context, SERVING.certificate_pem)
        if authority:
            pair = authority.issue("prometheus")
            present(self._context, pair.certificate_pem, pair.key_pem)

    def connect(self):
        plain = socket.create_connection((HOST, self._port))
        return self._context.wrap_socket(plain, server_hostname=HOST, session=self._session)

    def ask(self, connection):
        self.resumed = connection.session_reused
        self.server = connection.getpeercert()["subject"][0][0][1]
        connection.sendall(b"GET /metrics HTTP/1.1\r\nHost: metrics\r\n\r\n")
        self.answer = connection.recv(65536)
        self._session = connection.session
        return int(self.answer.split()[1]) if self.answer else NO_ANSWER

    async def scrape(self):
        def once():
            try:
                with self.connect() as connection:
                    return self.ask(connection)
            except (ssl.SSLError, ConnectionError):
                return NO_ANSWER

        return await asyncio.to_thread(once)


@pytest.fixture
def settings(tmp_path):
    pair = SERVING.issue("first", hosts=[HOST])
    (tmp_path / "crt").write_bytes(pair.certificate_pem)
    (tmp_path / "key").write_bytes(pair.key_pem)
    (tmp_path / "ca").write_bytes(OURS.certificate_pem)
    return MutualTls(tmp_path / "crt", tmp_path / "key", (tmp_path / "ca").read_bytes)


@pytest.fixture(params=[ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
async def scraper(settings, request):
    async with serve_metrics(HOST, 0, CollectorRegistry(), settings) as port:
        yield lambda authority: Scraper(port, authority, request.param)


async def test_only_a_client_of_the_ca_is_served(scraper):
    assert await scraper(OURS).scrape() == 200
    assert await scraper(None).scrape() == 401
    assert await scraper(THEIRS).scrape() is NO_ANSWER


@pytest.mark.parametrize("content", [None, b"", b"text", OURS.certificate_pem[:200]], ids=range(4))
async def test_without_a_usable_ca_everyone_is_refused_until_it_is_back(scraper, tmp_path, content):
    (tmp_path / "ca").unlink()
    if content is not None:
        (tmp_path / "ca").write_bytes(content)
    assert [await scraper(each).scrape() for each in (OURS, THEIRS, None)] == [401] * 3
    (tmp_path / "ca").write_bytes(OURS.certificate_pem)
    assert await scraper(OURS).scrape() == 200


async def test_a_listener_starts_closed_before_there_is_a_ca(settings):
    waiting = MutualTls(settings.certificate_file, settings.key_file, lambda: None)
    async with serve_metrics(HOST, 0, CollectorRegistry(), waiting) as port:
        assert await Scraper(port, OURS, ssl.TLSVersion.TLSv1_3).scrape() == 401


async def test_a_session_cannot_be_resumed_once_its_ca_is_removed(scraper, tmp_path):
    client = scraper(OURS)
    assert [await client.scrape(), await client.scrape(), client.resumed] == [200, 200, True]
    (tmp_path / "ca").write_bytes(THEIRS.certificate_pem)
    assert await client.scrape() is NO_ANSWER
    assert await scraper(THEIRS).scrape() == 200


@pytest.mark.parametrize(("bundle", "status"), [([THEIRS], 401), ([THEIRS, OURS], 200)])
async def test_an_open_connection_is_judged_by_the_cas_of_now(scraper, tmp_path, bundle, status):
    client = scraper(OURS)
    with await asyncio.to_thread(client.connect) as connection:
        (tmp_path / "ca").write_bytes(b"".join(each.certificate_pem for each in bundle))
        assert await asyncio.to_thread(client.ask, connection) == status
    assert b"Connection: close" in client.answer


async def test_a_session_does_not_outlive_its_certificate(scraper, monkeypatch):
    client = scraper(OURS)
    assert await client.scrape() == 200
    monkeypatch.setattr(metrics_tls, "time", SimpleNamespace(time=lambda: time.time() + 10**8))
    assert (await client.scrape(), client.resumed) == (401, True)


async def test_a_new_pair_is_served_only_once_it_is_whole(scraper, tmp_path):
    async def served():
        client = scraper(OURS)
        assert await client.scrape() == 200
        return client.server

    pair = SERVING.issue("second", hosts=[HOST])
    (tmp_path / "crt").unlink()
    assert await served() == "first"
    for certificate in (pair.certificate_pem[:200], pair.certificate_pem):
        (tmp_path / "crt").write_bytes(certificate)
        assert await served() == "first"
    (tmp_path / "key").write_bytes(pair.key_pem)
    assert await served() == "second"


async def test_a_broken_pair_does_not_keep_a_removed_ca_alive(scraper, tmp_path):
    (tmp_path / "key").write_bytes(b"")
    (tmp_path / "ca").write_bytes(THEIRS.certificate_pem)
    assert [await scraper(each).scrape() for each in (OURS, THEIRS)] == [NO_ANSWER, 200]


async def test_a_listener_does_not_start_without_a_pair(settings):
    settings.key_file.write_bytes(OURS.key_pem)
    with pytest.raises(InputError, match=f"{settings.key_file}: the key does not belong"):
        async with serve_metrics(HOST, 0, CollectorRegistry(), settings):
            pass
