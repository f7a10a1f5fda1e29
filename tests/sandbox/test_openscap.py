import hashlib
import subprocess

import pytest

from nodesmith.sandbox import apt
from nodesmith.sandbox import openscap as module
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.openscap import OpenScap, ensure_openscap, find_openscap
from nodesmith.sandbox.standins.root import seed


def build_package(repository, name, depends=""):
    """Add a package to a repository, and return its entry in the index."""
    tree = repository / name
    (tree / "DEBIAN").mkdir(parents=True)
    (tree / "DEBIAN").chmod(0o755)
    (tree / f"{name}.txt").touch()
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nDepends: {depends}\n"
    (tree / "DEBIAN/control").write_text(f"{control}Maintainer: none\nDescription: none\n")
    file = repository / f"{name}.deb"
    subprocess.run(["dpkg-deb", "--build", tree, file], check=True, capture_output=True)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return f"{control}Filename: ./{file.name}\nSize: {file.stat().st_size}\nSHA256: {digest}\n"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """The apt of a machine that has `present`, no lists, a broken source and a hook."""
    machine, repository = tmp_path / "machine", tmp_path / "repository"
    entries = [
        build_package(repository, "wanted", "present, absent"),
        build_package(repository, "present"),
        build_package(repository, "absent"),
    ]
    (repository / "Packages").write_text("\n".join(entries))
    files = {
        "etc/apt/sources.list": "".join(
            f"deb [trusted=yes] copy:{source} ./\n" for source in (tmp_path / "gone", repository)
        ),
        "etc/apt/apt.conf.d/hook": f'APT::Update::Post-Invoke {{ "touch {machine}/hooked"; }};',
        "status": "Package: present\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n",
        "apt.conf": f'Dir "{machine}"; Dir::State::status "{machine}/status";',
    }
    seed(machine, files)
    monkeypatch.setenv("APT_CONFIG", str(machine / "apt.conf"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "BUILT_IN_CONTENT", str(machine / "content"))
    return machine


def test_only_what_is_missing_is_unpacked_and_the_machine_is_unchanged(machine, tmp_path):
    before = set(machine.rglob("*"))
    apt.unpack(["wanted"], tmp_path / "a root", tmp_path / "a scratch")
    assert {file.stem for file in (tmp_path / "a root").iterdir()} == {"absent", "wanted"}
    assert set(machine.rglob("*")) == before


def test_a_failed_fetch_quotes_apt_says_what_to_install_and_leaves_nothing_usable(machine):
    with pytest.raises(
        SandboxError, match=r"(?s)locate package openscap-scanner.*Install OpenSCAP"
    ):
        ensure_openscap()
    assert find_openscap() is None


def test_without_apt_an_installed_oscap_is_used(machine, monkeypatch):
    monkeypatch.setenv("PATH", str(machine))
    with pytest.raises(SandboxError, match="has no apt\nInstall OpenSCAP"):
        ensure_openscap()
    seed(machine, {"oscap": "", "content/ssg-debian11-ds.xml": ""})
    (machine / "oscap").chmod(0o755)
    assert ensure_openscap() == OpenScap(machine / "oscap", machine / "content")


def test_a_full_cache_is_used_without_apt(openscap, monkeypatch):
    monkeypatch.delattr(apt, "unpack")
    assert ensure_openscap() == openscap
