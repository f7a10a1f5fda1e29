"""Plugins as real processes: shell scripts in a root of their own."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from nodesmith.devices.cni.host import Host
from nodesmith.devices.cni.network import Target, read_network
from nodesmith.devices.cni.results import CniError
from nodesmith.devices.cni.runner import Cni
from tests.support.processes import is_alive
from tests.support.waiting import eventually

TARGET = Target("s1", "/var/run/netns/a", "net1", "uid", "team", "web")
NETWORK = read_network('{"cniVersion": "1.0.0", "type": "one"}', "0000:3b:02.0")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "host/opt/cni/bin").mkdir(parents=True)
    return tmp_path / "host"


@pytest.fixture
def cni(root):
    return Cni(Host.under(root), "/opt/cni/bin")


def install(root, script, name="one"):
    program = root / "opt/cni/bin" / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


async def test_a_plugin_gets_the_cni_variables_and_none_of_the_agents(root, cni, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    install(root, f"env > {root}/env; echo {{}}")
    await cni.add(NETWORK, TARGET)
    found = dict(line.split("=", 1) for line in (root / "env").read_text().splitlines())
    assert "TOKEN" not in found
    assert {name: value for name, value in found.items() if name.startswith("CNI_")} == {
        "CNI_COMMAND": "ADD",
        "CNI_CONTAINERID": "s1",
        "CNI_NETNS": "/var/run/netns/a",
        "CNI_IFNAME": "net1",
        "CNI_PATH": f"{root}/opt/cni/bin",
        "CNI_ARGS": "IgnoreUnknown=true;K8S_POD_NAMESPACE=team;K8S_POD_NAME=web;"
        "K8S_POD_INFRA_CONTAINER_ID=s1;K8S_POD_UID=uid",
    }


async def test_del_runs_a_whole_list_backwards_despite_a_failure(root, cni):
    install(root, f"echo one >> {root}/calls", "one")
    install(root, f"echo two >> {root}/calls; echo broken >&2; exit 3", "two")
    network = read_network('{"plugins": [{"type": "one"}, {"type": "two"}]}', "a")
    with pytest.raises(CniError, match=r"DEL of net1 .* plugin two: it ended with code 3: broken"):
        await cni.delete(network, TARGET, None)
    assert (root / "calls").read_text().split() == ["two", "one"]


async def test_a_hung_plugin_is_killed_with_its_delegate(root, cni):
    install(root, f"sleep 600 & echo $$ $! > {root}/pids; wait")
    with pytest.raises(CniError, match="killed, since it had not ended after 1 s"):
        await replace(cni, timeout=1).add(NETWORK, TARGET)
    pids = (root / "pids").read_text().split()
    await eventually(lambda: len(pids) == 2 and not any(map(is_alive, pids)))


async def test_a_plugin_does_not_outlive_a_cancelled_call(root, cni):
    install(root, f"echo $$ > {root}/pid; exec sleep 600")
    call = asyncio.create_task(cni.add(NETWORK, TARGET))
    pid = await eventually(lambda: (root / "pid").read_text().strip())
    call.cancel()
    await asyncio.wait([call])
    assert not is_alive(pid)


async def test_endless_output_ends_the_plugin(root, cni):
    install(root, "exec yes")
    with pytest.raises(CniError, match="wrote more than 1048576 bytes"):
        await cni.add(NETWORK, TARGET)


async def test_a_long_log_unread_input_and_a_lingering_child_do_no_harm(root, cni):
    install(root, f"head -c 5000000 /dev/zero >&2; sleep 600 & echo $! > {root}/pid; echo {{}}")
    network = read_network(json.dumps({"type": "one", "note": "x" * 500_000}), "a")
    try:
        assert await cni.add(network, TARGET) == {"cniVersion": "1.0.0"}
    finally:
        os.kill(int((root / "pid").read_text()), 9)


async def test_a_file_that_is_no_program_is_named(root, cni):
    install(root, "")
    (root / "opt/cni/bin/one").write_bytes(b"\0\1")
    with pytest.raises(CniError, match=r"plugin one: it cannot be run: .*Exec format"):
        await cni.add(NETWORK, TARGET)


async def test_a_whole_network_is_checked_before_anything_runs(root, cni):
    install(root, "")
    with pytest.raises(CniError, match="plugin two is not in the node's /opt/cni/bin"):
        await cni.check(read_network('{"plugins": [{"type": "one"}, {"type": "two"}]}', "a"))
    delegating = read_network('{"type": "one", "ipam": {"type": "dhcp"}}', "a")
    await cni.check(delegating)
    (root / "opt/cni/bin/dhcp").symlink_to(root.parent / "dhcp")
    with pytest.raises(CniError, match="plugin dhcp is a link that leaves"):
        await cni.check(delegating)


@pytest.mark.parametrize("way", ["absolute", "relative", "directory", "twin"])
async def test_no_plugin_outside_the_root_is_run(root, cni, way):
    outside = root.parent / "machine"
    (outside / "opt/cni/bin").mkdir(parents=True)
    install(outside, f"touch {root}/ran; echo {{}}")
    program, link = outside / "opt/cni/bin/one", root / "opt/cni/bin/one"
    if way == "directory":
        cni = replace(cni, directory="/../machine/opt/cni/bin")
    else:
        link.symlink_to(os.path.relpath(program, link.parent) if way == "relative" else program)
    if way == "twin":
        shutil.copytree(outside, root / outside.relative_to("/"))
    with pytest.raises(CniError, match=r"is not in the node's|a link that leaves"):
        await cni.add(NETWORK, TARGET)
    assert not (root / "ran").exists()


def test_links_are_followed_as_on_the_host(root):
    (root / "var").mkdir()
    (root / "var/run").symlink_to("/run")
    (root / "run/netns").mkdir(parents=True)
    (root / "run/netns/a").symlink_to("net:[4026531840]")
    (root / "loop").symlink_to("loop")
    host = Host.under(root)
    assert host.locate("/var/run/../../../run/nri") == root / "run/nri"
    assert [host.lacks(f"/var/run/netns/{name}") for name in "ab"] == [False, True]
    assert not host.lacks("/loop/a")


_ADD_ON_A_MOUNTED_HOST = """
import asyncio, json, pathlib, sys
from nodesmith.devices.cni import host, network, runner
cni = runner.Cni(host.Host.under(pathlib.Path(sys.argv[1])), "/opt/cni/bin")
target = network.Target("s1", "/ns", "net1", "uid", "team", "web")
print(json.dumps(asyncio.run(cni.add(network.read_network('{"type": "one"}', "a"), target))))
"""


def test_on_a_mounted_host_plugins_use_its_libraries_delegates_and_state(root):
    libraries = subprocess.check_output(["ldd", "/bin/sh"], text=True).split()
    for file in (Path(word) for word in ["/bin/sh", *libraries] if word.startswith("/")):
        (root / file.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    (root / "proc").mkdir()
    (root / "state").write_text("10.0.0.2/24\n")
    install(root, '"$CNI_PATH/ipam"')
    install(root, """read ip < /state; echo '{"ips": [{"address": "'$ip'"}]}'""", "real")
    (root / "opt/cni/bin/ipam").symlink_to("/opt/cni/bin/real")

    script = 'mount -t tmpfs none "$0/proc" && exec "$@" "$0"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, root]
    output = subprocess.check_output([*command, sys.executable, "-c", _ADD_ON_A_MOUNTED_HOST])
    assert json.loads(output.splitlines()[-1])["ips"] == [{"address": "10.0.0.2/24"}]
