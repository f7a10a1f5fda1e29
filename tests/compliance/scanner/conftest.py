import pytest

from nodesmith.sandbox.standins.debian import seed_debian
from tests.support.scanner import put_first_on_path


@pytest.fixture(autouse=True)
def oscap_on_path(openscap, monkeypatch):
    put_first_on_path(monkeypatch, openscap.oscap.parent)


@pytest.fixture
def root(tmp_path):
    """A simulated Debian node."""
    root = tmp_path / "host"
    root.mkdir()
    seed_debian(root)
    return root
