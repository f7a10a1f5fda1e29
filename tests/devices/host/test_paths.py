import pytest

from nodesmith.devices.host.paths import under


def test_links_stay_in_the_root(tmp_path):
    for name, target in {"var/run": "/run", "run/cdi": "/data/cdi", "opt/up": "../../x"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    assert under(tmp_path, "/var/run/nri/nri.sock") == tmp_path / "run/nri/nri.sock"
    assert under(tmp_path, "/var/run/cdi") == tmp_path / "data/cdi"
    assert under(tmp_path, "/opt/up/y") == tmp_path / "x/y"


def test_a_loop_is_an_error(tmp_path):
    (tmp_path / "a").symlink_to("/a")
    with pytest.raises(OSError, match="symbolic links"):
        under(tmp_path, "/a/b")
