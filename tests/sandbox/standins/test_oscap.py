"""The real oscap on the Debian root, and the guard in front of it in pods."""

import subprocess

import pytest

from nodesmith.sandbox.standins.debian import CONTENT_FILE, SSHD_CONFIG, seed_debian
from nodesmith.sandbox.standins.oscap import install_oscap

RULE = "xccdf_org.ssgproject.content_rule_"


@pytest.fixture
def node(tmp_path):
    node = tmp_path / "a [node]"
    seed_debian(node / "host")
    return node


def oscap(node, *args, **env):
    return subprocess.run(
        [node / "oscap", *args], env=env, cwd=node, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(("setting", "verdict"), [("no", "pass"), ("yes", "fail")])
def test_the_debian_root_gives_real_verdicts(node, openscap, setting, verdict):
    install_oscap(node, node, openscap.oscap)
    config = node / "host" / SSHD_CONFIG
    config.write_text(config.read_text().replace("RootLogin no", f"RootLogin {setting}"))
    seed_debian(node / "host")
    # oscap reads packages with apt's library, which this machine's settings can break.
    (node / "apt.conf").write_text(f'Dir::Etc::parts "{node}/host/usr";')
    scan = oscap(
        node,
        *("xccdf", "eval", "--progress", "--profile=standard", openscap.content / CONTENT_FILE),
        OSCAP_PROBE_ROOT=str(node / "host"),
        APT_CONFIG=str(node / "apt.conf"),
    )
    verdicts = dict(line.removeprefix(RULE).split(":") for line in scan.stdout.split())
    assert verdicts["sshd_disable_root_login"] == verdict
    assert verdicts["package_audit_installed"] == verdicts["file_permissions_etc_shadow"] == "pass"
    assert verdicts["package_ntp_installed"] == "fail"
    assert "E: " not in scan.stderr


@pytest.mark.parametrize(
    ("args", "root", "is_allowed"),
    [
        ("xccdf eval", "host", True),
        ("--version", None, True),
        ("xccdf eval", None, False),
        ("oval eval", "", False),
        ("xccdf eval", "/", False),
        ("xccdf eval", "host/../..", False),
        ("xccdf eval", "way-out", False),
        ("xccdf eval", "absent", False),
        ("xccdf eval --remediate", "host", False),
        ("xccdf eval --remed", "host", False),
        ("xccdf remediate", "host", False),
    ],
)
def test_pods_can_only_look_and_only_at_their_node(node, args, root, is_allowed):
    fake = node / "fake"
    fake.write_text("#!/bin/sh\necho ran\n")
    fake.chmod(0o755)
    (node / "way-out").symlink_to(node.parent)
    install_oscap(node, node, fake)
    result = oscap(node, *args.split(), **({} if root is None else {"OSCAP_PROBE_ROOT": root}))
    assert (result.stdout, result.returncode) == (("ran\n", 0) if is_allowed else ("", 1))
    assert ("refused" in result.stderr) != is_allowed


def test_without_openscap_a_pod_is_told_how_to_get_it(node):
    install_oscap(node, node, None)
    assert "nodesmith sandbox fetch" in oscap(node, "--version").stderr
