"""The script behind `make`, against a package index on loopback."""

import asyncio
import hashlib
import platform
import zipfile

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from scripts import bootstrap


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A wheel with the pinned uv's name and other content."""
    monkeypatch.setattr(bootstrap, "TOOLS", tmp_path / "tools")
    tag, _ = bootstrap.UV_WHEELS[platform.machine()]
    wheel = tmp_path / f"uv-{bootstrap.UV_VERSION}-py3-none-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"uv-{bootstrap.UV_VERSION}.data/scripts/uv", "program")
    return wheel


def test_a_wheel_is_used_only_if_it_has_the_pinned_hash(wheel, monkeypatch):
    monkeypatch.setattr(bootstrap, "download_wheel", lambda index, name: wheel.read_bytes())
    with pytest.raises(bootstrap.BootstrapError, match="SHA-256"):
        bootstrap.ensure_uv("unused")
    assert not bootstrap.TOOLS.exists()
    pin = ("tag", hashlib.sha256(wheel.read_bytes()).hexdigest())
    monkeypatch.setitem(bootstrap.UV_WHEELS, platform.machine(), pin)
    assert bootstrap.ensure_uv("unused").read_text() == "program"


async def test_a_mirror_gets_its_password_and_an_error_does_not(wheel):
    async def serve(request):
        if request.headers.get("Authorization") != "Basic bWU6c0BjcmV0":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
        if request.path == "/simple/uv/":
            return web.Response(text=f'<a href="../../files/{wheel.name}#sha256=0">uv</a>')
        return web.Response(body=wheel.read_bytes())

    async with RawTestServer(serve) as server:
        index = f"http://me:s%40cret@127.0.0.1:{server.port}/simple"
        fetched = await asyncio.to_thread(bootstrap.download_wheel, index, wheel.name)
        assert fetched == wheel.read_bytes()
        with pytest.raises(bootstrap.BootstrapError, match=r"does not offer other\.whl") as caught:
            await asyncio.to_thread(bootstrap.download_wheel, index, "other.whl")
    assert "cret" not in str(caught.value)


def test_the_environment_outranks_pips_settings(tmp_path, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://file.example/simple/\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert bootstrap.configured_index() == "https://file.example/simple"
    monkeypatch.setenv("PIP_INDEX_URL", "https://variable.example/simple")
    assert bootstrap.configured_index() == "https://variable.example/simple"
