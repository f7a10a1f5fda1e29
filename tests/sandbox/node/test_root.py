import pytest

from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.api import HostPath
from nodesmith.sandbox.node.root import build_root, host_path


@pytest.fixture
def host(tmp_path):
    host = tmp_path / "host"
    (host / "dir").mkdir(parents=True)
    (host / "file").touch()
    (host / "way-out").symlink_to(tmp_path)
    return host


@pytest.mark.parametrize(
    ("path", "kind", "is_directory"),
    [
        ("/dir", "Directory", True),
        ("/file", "File", False),
        ("/file", "", False),
        ("/new/deep", "", True),
        ("/new/deep", "DirectoryOrCreate", True),
        ("/dir/new", "FileOrCreate", False),
    ],
)
def test_a_host_path_is_found_or_made_as_its_type_says(host, path, kind, is_directory):
    found = host_path(host, HostPath(path=path, type=kind))
    assert (found, found.exists(), found.is_dir()) == (host / path[1:], True, is_directory)


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/absent", "Directory"),
        ("/file", "DirectoryOrCreate"),
        ("/dir", "File"),
        ("/absent/new", "FileOrCreate"),
        ("/file", "Socket"),
        ("/way-out/new", "DirectoryOrCreate"),
    ],
)
def test_a_host_path_of_the_wrong_type_or_place_is_refused(host, path, kind):
    before = set(host.parent.rglob("*"))
    with pytest.raises(ContainerError, match=path):
        host_path(host, HostPath(path=path, type=kind))
    assert set(host.parent.rglob("*")) == before


def test_a_restart_loses_what_was_written_outside_volumes(host, tmp_path):
    root = tmp_path / "root"
    build_root(root, {"/etc": host / "dir"})
    (root / "lost").touch()
    (root / "etc/kept").touch()
    build_root(root, {"/etc": host / "dir"})
    assert not (root / "lost").exists()
    assert list((host / "dir").iterdir()) == [host / "dir/kept"]


@pytest.mark.parametrize("paths", [["/"], ["/a/dir", "/a"]])
def test_a_mount_that_would_change_another_volume_is_refused(host, tmp_path, paths):
    with pytest.raises(ContainerError, match=f"cannot mount {paths[0]} "):
        build_root(tmp_path / "root", dict.fromkeys(paths, host))
    assert not (host / "dir").is_symlink()
