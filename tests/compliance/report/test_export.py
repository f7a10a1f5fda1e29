"""Getting raw reports off a scan's volume."""

import bz2

import aiohttp
import pytest

from nodesmith.compliance.report.unpack import save_report
from nodesmith.compliance.results.export_protocol import TOKEN_HEADER, hash_token
from nodesmith.compliance.results.export_server import serve
from nodesmith.errors import InputError
from nodesmith.kube.connector import TidyConnector

LARGE = b"<arf>" + b"x" * 3_000_000 + b"</arf>"
PACKED = bz2.compress(LARGE)


def fill(volume, files):
    for name, data in files.items():
        (volume / name).parent.mkdir(parents=True, exist_ok=True)
        (volume / name).write_bytes(data)


async def in_pieces(data):
    for start in range(0, len(data), 16):
        yield data[start : start + 16]


@pytest.mark.parametrize(
    ("name", "data", "complaint"),
    [
        ("../a.xml", b"x", "not the name of a report"),
        ("/a.xml", b"x", "not the name of a report"),
        (".bashrc", b"x", "not the name of a report"),
        ("a.xml.bzip2", PACKED[:30], "cut short"),
        ("a.xml.bzip2", b"plain text", "not valid bzip2"),
        ("a.xml.bzip2", PACKED, "over the limit of 2 MiB"),
    ],
)
async def test_a_bad_report_leaves_the_folder_as_it_was(tmp_path, name, data, complaint):
    fill(tmp_path, {"out/a.xml": b"earlier"})
    with pytest.raises(InputError, match=complaint):
        await save_report(in_pieces(data), name, tmp_path / "out", limit=2 << 20)
    assert [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()] == [b"earlier"]


async def test_the_server_gives_only_reports_and_only_for_its_token(tmp_path):
    fill(tmp_path, {"volume/0/a.xml": b"<a/>", "volume/0/.partial-1": b"", "other.xml": b""})
    (tmp_path / "volume/0/link.xml").symlink_to(tmp_path / "other.xml")
    async with (
        serve(tmp_path / "volume", tmp_path, hash_token("right"), "127.0.0.1", 0) as server,
        aiohttp.ClientSession(
            f"https://127.0.0.1:{server.port}", connector=TidyConnector()
        ) as session,
    ):

        async def status(path, token="right"):
            async with session.get(path, headers={TOKEN_HEADER: token}, ssl=False) as response:
                return response.status

        assert await status("/runs/0/a.xml") == 200
        for token in ("", "wrong", hash_token("right")):
            assert await status("/runs/0/a.xml", token) == 403
        for path in ("0/..%2F..%2Fother.xml", "0/link.xml", "0/.partial-1", "1/a.xml"):
            assert await status(f"/runs/{path}") == 404
        await server.until_idle(0.01)
