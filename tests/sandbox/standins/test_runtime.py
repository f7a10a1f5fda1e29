"""The runtime and the CNI plugins must notice what the real ones would."""

import asyncio
import json
import struct
import subprocess

import pytest

from nodesmith.devices.agent.sockets import socket_address
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.standins.cni import CniPlugins
from nodesmith.sandbox.standins.netns import NetworkNamespace
from nodesmith.sandbox.standins.nics import Nic, add_nic
from nodesmith.sandbox.standins.protowire import Message, encode
from nodesmith.sandbox.standins.runtime import SOCKET, Runtime
from tests.support.waiting import eventually

VF = "0000:3b:02.0"


class ScriptedPlugin:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, connection, stream, kind, body):
        data = struct.pack(">IIBB", len(body), stream, kind, 0) + body
        self.writer.write(struct.pack(">II", connection, len(data)) + data)

    async def expect(self, method):
        while True:
            connection, length = struct.unpack(">II", await self.reader.readexactly(8))
            data = await self.reader.readexactly(length)
            if connection == 1:
                self.stream, request = int.from_bytes(data[4:8]), Message(data[10:])
                assert request.text(2) == method
                return request.message(3)

    def answer(self, fields=None, code=0):
        self.send(
            1, self.stream, 2, encode({1: encode({1: code, 2: "no"}), 2: encode(fields or {})})
        )

    async def register(self):
        service, request = "nri.pkg.api.v1alpha1.Runtime", encode({1: "test", 2: "42"})
        self.send(2, 1, 1, encode({1: service, 2: "RegisterPlugin", 3: request}))
        await self.expect("Configure")
        self.answer({2: 0b11})
        return await self.expect("Synchronize")


@pytest.fixture
async def runtime(tmp_path):
    async with Runtime(tmp_path, request_timeout=60).serving() as runtime:
        yield runtime


@pytest.fixture
async def plugin(runtime):
    with socket_address(runtime.root / SOCKET) as address:
        plugin = ScriptedPlugin(*await asyncio.open_unix_connection(address))
    yield plugin
    plugin.writer.close()


@pytest.fixture
async def connected(runtime, plugin):
    await plugin.register()
    plugin.answer()
    assert (await runtime.until_connected()).name == "42-test"
    return plugin


def test_fields_are_written_as_protobuf_documents_them():
    assert encode({1: 150, 2: "testing"}) == b"\x08\x96\x01\x12\x07testing"
    assert Message(b"\x08\x96\x01").number(1) == 150
    with pytest.raises(ValueError, match="ends within a field"):
        Message(b"\x12\x07test")


async def test_an_unknown_method_falls_back_and_an_error_fails_the_sandbox(runtime, connected):
    running = asyncio.create_task(runtime.run_pod("web", "default", "u1"))
    await connected.expect("RunPodSandbox")
    connected.answer(code=12)
    event = await connected.expect("StateChange")
    assert (event.number(1), event.message(2).text(3)) == (1, "u1")
    connected.answer(code=2)
    await connected.expect("StopPodSandbox")
    connected.answer()
    with pytest.raises(SandboxError, match="RunPodSandbox failed: no"):
        await running
    assert (runtime.sandboxes, NetworkNamespace.all(runtime.root)) == ({}, [])


async def test_a_late_plugin_is_closed_and_the_pod_starts_without_it(runtime, connected):
    runtime.request_timeout = 0.01
    assert (await runtime.run_pod("web", "default", "u1")).netns.exists()
    assert runtime.complaints == ["closed the plugin: RunPodSandbox: no answer in time"]
    assert runtime.plugins.value == ()


async def test_a_frame_that_go_could_not_read_closes_the_plugin(runtime, connected):
    connected.send(1, 1, 2, bytes(4096))
    assert "a frame of 4106 bytes" in (await eventually(lambda: runtime.complaints))[0]


async def test_a_synchronize_in_parts_must_be_echoed(runtime, plugin):
    runtime.pods_per_synchronize = 2
    for name in "abc":
        await runtime.run_pod(name, "default", name)
    first = await plugin.register()
    assert ([pod.text(2) for pod in first.messages(1)], first.number(3)) == (["a", "b"], 1)
    plugin.answer()
    assert "in parts" in (await eventually(lambda: runtime.complaints))[0]


@pytest.fixture
def cni(tmp_path):
    add_nic(tmp_path, Nic(vfs=1))
    return CniPlugins(tmp_path)


@pytest.fixture
def pod(tmp_path):
    return NetworkNamespace.create(tmp_path, "pod")


def run(cni, plugin, command, pod, **config):
    config = {"cniVersion": "1.0.0", "name": "fast", "ipam": {"subnet": "10.0.1.0/24"}, **config}
    env = {"COMMAND": command, "CONTAINERID": "c", "NETNS": pod.path, "IFNAME": "net1", "PATH": "."}
    env = {f"CNI_{name}": value for name, value in env.items()}
    done = subprocess.run(
        cni.directory / plugin,
        input=json.dumps(config).encode(),
        env=env,
        capture_output=True,
        check=False,
    )
    return done.returncode, json.loads(done.stdout or "{}")


def test_cni_moves_the_interface_and_leases_an_address(cni, pod, tmp_path):
    code, result = run(cni, "sriov", "ADD", pod, deviceID=VF)
    assert (code, result["ips"][0]["address"]) == (0, "10.0.1.2/24")
    assert pod.interfaces() == {"net1": VF}
    assert not (tmp_path / "sys/class/net/ens1f0v0").exists()
    with cni.failing("DEL", "busy"):
        assert run(cni, "sriov", "DEL", pod, deviceID=VF) == (1, {"code": 999, "msg": "busy"})
    assert run(cni, "sriov", "DEL", pod, deviceID=VF) == (0, {})
    assert (tmp_path / "sys/class/net/ens1f0v0/device").resolve().name == VF
    assert list(tmp_path.glob("var/lib/cni/networks/fast/*")) == []
    assert [call.command for call in cni.calls] == ["ADD", "DEL", "DEL"]


def test_host_device_does_not_read_the_field_that_sriov_does(cni, pod):
    assert run(cni, "host-device", "ADD", pod, deviceID=VF)[0] == 1
    assert run(cni, "host-device", "ADD", pod, runtimeConfig={"deviceID": VF})[0] == 0
