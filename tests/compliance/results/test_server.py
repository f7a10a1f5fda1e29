import asyncio
import contextlib
import errno
import os
import ssl
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import aiohttp
import pytest

from nodesmith.compliance.names import result_server
from nodesmith.compliance.results import server, store
from nodesmith.compliance.results.protocol import NAME_HEADER, tls_context
from nodesmith.compliance.scanner.job import Server
from nodesmith.compliance.scanner.upload import UploadError, upload
from nodesmith.kube.connector import TidyConnector
from tests.support.scanner import SCAN, certificates
from tests.support.waiting import eventually, until_equal

HOST = result_server(SCAN)


@pytest.fixture
async def running(tmp_path):
    own, clients = certificates(tmp_path / "tls")
    volume = tmp_path / "volume"
    volume.mkdir()
    options = {"run": 7, "rotation": 3, "certificates": own, "host": "127.0.0.1"}
    async with (
        aiohttp.ClientSession(connector=TidyConnector()) as session,
        contextlib.AsyncExitStack() as serving,
    ):
        port = await serving.enter_async_context(server.serve(volume, port=0, **options))
        trusted = tls_context(ssl.PROTOCOL_TLS_CLIENT, clients)

        async def post(data=b"<arf/>", name="a-pod", *, tls=trusted, headers=None):
            headers = ({NAME_HEADER: name} if name else {}) | (headers or {})
            async with session.post(
                f"https://127.0.0.1:{port}/",
                data=data,
                headers=headers,
                ssl=tls,
                server_hostname=HOST,
            ) as response:
                return response.status

        yield SimpleNamespace(
            post=post,
            stop=serving.aclose,
            again=lambda: server.serve(volume, port=port, **options),
            folder=volume / "7",
            files=lambda: sorted(file.name for file in (volume / "7").iterdir()),
            target=Server("127.0.0.1", port, clients, patience=0),
        )


async def halting(go_on):
    yield b"<arf>"
    await go_on.wait()
    yield b"</arf>"


async def test_a_report_is_stored_as_sent_and_replaces_its_earlier_self(running):
    assert await running.post() == 200
    assert (running.folder / "a-pod.xml").read_bytes() == b"<arf/>"
    assert await running.post(b"BZh", headers={"Content-Encoding": "bzip2"}) == 200
    assert running.files() == ["a-pod.xml.bzip2"]


@pytest.mark.parametrize("whose", ["none", "another run's"])
async def test_a_client_without_this_runs_certificate_is_refused(running, tmp_path, whose):
    tls = ssl.create_default_context(cafile=running.target.certificates / "ca.crt")
    if whose != "none":
        _, other = certificates(tmp_path / "other")
        tls.load_cert_chain(other / "tls.crt", other / "tls.key")
    with pytest.raises(aiohttp.ClientError):
        await running.post(tls=tls)
    assert running.files() == []


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1")
async def test_tls_starts_at_version_1_2(running):
    old, enough = (tls_context(ssl.PROTOCOL_TLS_CLIENT, running.target.certificates) for _ in "12")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    old.set_ciphers("ALL:@SECLEVEL=0")
    enough.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(aiohttp.ClientError):
        await running.post(tls=old)
    assert await running.post(tls=enough) == 200


async def test_bad_requests_store_nothing_anywhere(running, tmp_path):
    before = set(tmp_path.rglob("*"))
    for name in ("", "..", "../a", "a/../../b", f"{tmp_path}/a", "a\\b", ".partial-a", "a" * 241):
        assert await running.post(name=name) == 400, name
    assert await running.post(headers={"Content-Encoding": "gzip"}) == 400
    assert await running.post(b"") == 400
    assert set(tmp_path.rglob("*")) == before


async def test_a_report_past_the_limit_is_refused_declared_or_not(running, monkeypatch):
    monkeypatch.setattr(store, "MAX_REPORT", 10)
    at_once = asyncio.Event()
    at_once.set()
    assert await running.post(b"x" * 11) == 413
    assert await running.post(halting(at_once)) == 413
    assert running.files() == []


async def test_a_report_is_never_held_whole(running):
    async def large():
        for _ in range(512):
            yield bytes(64 * 1024)

    tracemalloc.start()
    try:
        assert await running.post(large()) == 200
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (running.folder / "a-pod.xml").stat().st_size == 32 << 20
    assert peak < 8 << 20


async def test_an_unfinished_upload_leaves_the_earlier_report(running, monkeypatch):
    await running.post(b"earlier")
    cut = asyncio.create_task(running.post(halting(asyncio.Event())))
    await eventually(lambda: len(running.files()) == 2)
    assert store.reports(running.folder.parent, 7) == [running.folder / "a-pod.xml"]
    cut.cancel()
    await until_equal(running.files, ["a-pod.xml"])
    monkeypatch.setattr(server, "SILENCE_SECONDS", 0.05)
    assert await running.post(halting(asyncio.Event())) == 408
    assert running.files() == ["a-pod.xml"]
    assert (running.folder / "a-pod.xml").read_bytes() == b"earlier"


async def test_uploads_past_the_limit_are_told_to_come_back(running, monkeypatch):
    monkeypatch.setattr(server, "MAX_UPLOADS", 1)
    go_on = asyncio.Event()
    first = asyncio.create_task(running.post(halting(go_on)))
    await eventually(running.files)
    assert await running.post(name="b") == 503
    go_on.set()
    assert await first == 200
    assert await running.post(name="b") == 200


async def test_stopping_lets_an_upload_finish(running):
    go_on = asyncio.Event()
    sending = asyncio.create_task(running.post(halting(go_on)))
    await eventually(running.files)
    stopping = asyncio.create_task(running.stop())
    await until_equal(lambda: running.post(name="late"), 503)
    go_on.set()
    await stopping
    assert await sending == 200
    assert (running.folder / "a-pod.xml").read_bytes() == b"<arf></arf>"


async def test_a_full_volume_is_final_and_keeps_what_it_has(running, monkeypatch, tmp_path):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    await running.post(b"earlier")
    (tmp_path / "report.xml").write_bytes(b"<arf/>")
    await running.stop()
    monkeypatch.setattr(os, "fsync", no_room)
    monkeypatch.setattr(store, "begin_run", no_room)
    async with running.again():
        with pytest.raises(UploadError, match="the volume is full"):
            await upload(
                tmp_path / "report.xml", "a-pod", replace(running.target, patience=1e3), HOST
            )
    assert running.files() == ["a-pod.xml"]
    assert (running.folder / "a-pod.xml").read_bytes() == b"earlier"


async def test_an_upload_waits_for_the_server_but_not_for_ever(running, tmp_path):
    report = tmp_path / "report.xml"
    report.write_bytes(b"x" * store.MAX_PLAIN)
    await running.stop()
    waiting = asyncio.create_task(upload(report, "a", replace(running.target, patience=1e3), HOST))
    with pytest.raises(UploadError, match="did not answer"):
        await upload(report, "b", replace(running.target, patience=0.1), HOST)
    async with running.again():
        await waiting
    assert running.files() == ["a.xml"]


async def test_a_report_goes_only_to_this_runs_server(running, tmp_path):
    _, other = certificates(tmp_path / "other")
    (tmp_path / "report.xml").write_bytes(b"<arf/>")
    for target, host in (
        (replace(running.target, certificates=other), HOST),
        (running.target, "b"),
    ):
        with pytest.raises(UploadError, match="certificate is not of this run"):
            await upload(tmp_path / "report.xml", "a", target, host)
