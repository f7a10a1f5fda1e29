import subprocess
import sys

import pytest

from nodesmith.sandbox.standins import seed_host
from tests.support.simulated_node import SimulatedNode


@pytest.fixture
def node(tmp_path):
    return SimulatedNode(tmp_path)


def run(node, program, *arguments, cwd=None):
    command = [node.bin / program, *arguments]
    return subprocess.run(
        command, cwd=cwd or node.root, capture_output=True, text=True, check=False
    )


def apply(node, text, name="mine"):
    """Apply a profile once, and return the log."""
    (node.root / "etc/tuned/tuned-main.conf").write_text("daemon = 0\n")
    (node.root / "etc/tuned/profiles" / name).mkdir(parents=True)
    (node.root / "etc/tuned/profiles" / name / "tuned.conf").write_text(text)
    return run(node, "tuned", "--no-dbus", "--profile", name).stderr


@pytest.mark.parametrize("program", ["tuned", "systemctl"])
def test_they_run_only_in_a_simulated_root(node, program):
    result = run(node, program, cwd=node.bin)
    assert result.returncode == 1
    assert "is not a simulated root" in result.stderr


def test_tuned_writes_nothing_outside_its_root(node, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("1")
    (node.host / "sys/link").symlink_to(outside)
    (node.host / "proc/sys/link").symlink_to(outside)
    log = apply(
        node,
        f"[sysctl]\nlink=2\n//.//.//.outside=2\n[sysfs]\n/sys/link=2\n/sys/../../outside=2\n"
        f"{outside}=2\n/host/../outside=2\n/sys/*/../../../outside=2",
    )
    assert "static tuning from profile 'mine' applied" in log
    assert outside.read_text() == "1"


def test_tuned_runs_nothing_from_a_profile(node, tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    log = apply(node, f"[variables]\nx=${{f:exec:{script}}}\n[script]\nscript={script}")
    assert "runs no programs" in log
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "logged"),
    [
        ("[main]\ninclude=absent", "Cannot load profile(s) 'mine': Cannot find profile 'absent'"),
        ("oops", "Cannot parse '/etc/tuned/profiles/mine/tuned.conf'."),
        ("[variables]\nx=${f:assertion:equal:a:b}", "Assertion 'equal' failed."),
        ("[sysctl]\nno.such=1", "sysctl option no.such will not be set"),
        ("[sysctl]\nvm.swappiness=high", "Invalid argument"),
        ("[sysctls]", "failed to initialize plugin sysctls"),
    ],
)
def test_faults_are_logged_as_errors_in_tuneds_words(node, text, logged):
    assert any(logged in line for line in apply(node, text).splitlines() if " ERROR " in line)


@pytest.mark.parametrize(
    ("text", "swappiness"),
    [
        ("[main]\ninclude=-absent,latency-performance", "5"),
        ("[main]\ninclude=latency-performance\n[sysctl]\ndrop=vm.swappiness", "60"),
        ("[main]\ninclude=latency-performance\n[sysctl]\nreplace=true", "60"),
        ("[sysctl]\nenabled=false\nvm.swappiness=1", "60"),
        ("[sysctl]\nuname_regex=aarch64\nvm.swappiness=1", "60"),
        ('[x]\ntype=sysctl\nvm.swappiness="1"', "1"),
        ("[sysctl]\nvm.swappiness=>9", "60"),
        ("[sysctl]\nvm.swappiness=<9", "9"),
        ("[variables]\nv=4\n[sysctl]\nvm.swappiness=${f:kb2s:${v}}", "8"),
    ],
)
def test_profiles_merge_and_expand(node, text, swappiness):
    assert " ERROR " not in apply(node, text)
    assert node.sysctl("vm.swappiness") == swappiness


def test_a_profile_that_includes_its_own_name_gets_the_stock_one(node):
    apply(node, "[main]\ninclude=latency-performance", name="latency-performance")
    assert node.sysctl("vm.swappiness") == "5"


def test_kernel_arguments_are_joined_in_order(node):
    masks = "${f:cpulist2hex:0,33} ${f:cpulist_pack:0-4,^2} ${f:cpulist_invert:0x6}"
    apply(node, f"[bootloader]\ncmdline=a b\ncmdline_less=-a\ncmdline_more=+{masks}")
    expected = 'TUNED_BOOT_CMDLINE="b 00000002,00000001 0-1,3-4 0,3"'
    assert expected in (node.root / "etc/tuned/bootcmdline").read_text()


def test_a_stopped_service_stays_stopped_when_the_host_is_seeded_again(node):
    assert run(node, "systemctl", "is-active", "tuned").returncode == 0
    assert run(node, "systemctl", "stop", "tuned").returncode == 0
    seed_host(node.host)
    result = run(node, "systemctl", "is-active", "tuned.service")
    assert (result.returncode, result.stdout) == (3, "inactive\n")


def test_tuned_imports_no_heavy_library():
    code = "import sys, nodesmith.sandbox.standins.tuned; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "asyncio", "msgspec", "structlog"} & set(modules)
