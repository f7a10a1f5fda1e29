import pytest

from nodesmith.devices.host.paths import under


def test_absolute_links_stay_in_the_root_and_relative_ones_are_kept(tmp_path):
    for name, target in {"var/run": "/run", "run/cdi": "/data/cdi", "sys/driver": "../x"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    assert under(tmp_path, "/var/run/nri/nri.sock") == tmp_path / "run/nri/nri.sock"
    assert under(tmp_path, "/var/run/cdi") == tmp_path / "data/cdi"
    assert under(tmp_path, "/sys/driver") == tmp_path / "sys/driver"


def test_a_loop_is_an_error(tmp_path):
    (tmp_path / "a").symlink_to("/a")
    with pytest.raises(OSError, match="symbolic links"):
        under(tmp_path, "/a/b")
