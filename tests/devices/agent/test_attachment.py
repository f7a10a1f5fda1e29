"""Attachment between the stand-in runtime's NRI socket and the stand-in CNI plugins."""

import asyncio
import contextlib
import json
import random
import struct
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from nodesmith.devices.agent import attacher as attacher_module
from nodesmith.devices.agent import attachment
from nodesmith.devices.agent.attacher import Attacher, current_sandbox
from nodesmith.devices.agent.attachment import Link
from nodesmith.devices.agent.node import Local
from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.agent.sockets import socket_address
from nodesmith.devices.cni.results import CniError
from nodesmith.devices.nri.plugin import Sandbox
from nodesmith.devices.plugin.attachments import Attachment
from nodesmith.kube.backoff import Backoff
from nodesmith.kube.tasks import background, forever
from nodesmith.runtime.conditions import find
from nodesmith.runtime.live import Live
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.standins.cni import CniPlugins
from nodesmith.sandbox.standins.nics import Nic, add_nic
from nodesmith.sandbox.standins.runtime import SOCKET, Runtime
from tests.support.virtual_time import virtual_time
from tests.support.waiting import PATIENCE, eventually, until_equal

SRIOV = {"type": "sriov", "ipam": {"type": "host-local", "subnet": "10.0.0.0/24"}}
NETWORK = {"cniVersion": "1.0.0", "name": "fast"} | SRIOV


class Records:
    """The checkpoint's `Attachments`, in memory."""

    def __init__(self):
        self.by_address = {}

    async def loaded(self):
        pass

    def pods(self):
        return {each.pod_uid for each in self.by_address.values()}

    def of_pod(self, uid):
        return [each for each in self.by_address.values() if each.pod_uid == uid]

    async def starting(self, each, sandbox_id, netns):
        self._change(each, sandbox_id=sandbox_id, netns=netns)

    async def attached(self, each, cni_config, cni_result):
        self._change(each, cni_result=cni_result)

    async def detached(self, each):
        self._change(each, sandbox_id="", netns="", cni_result=None)

    def _change(self, each, **fields):
        self.by_address[each.address] = replace(self.by_address[each.address], **fields)


class Node:
    def __init__(self, root):
        add_nic(root, Nic(vfs=4))
        self.root, self.cni, self.records = root, CniPlugins(root), Records()
        self.runtime = Runtime(root, request_timeout=PATIENCE)
        self._free = sorted(vf.resolve().name for vf in root.glob("sys/bus/pci/devices/*/virtfn*"))

    def prepare(self, pod, count=1, network=NETWORK):
        """Return the interfaces that the pod should get."""
        wanted = {f"net{number}": self._free.pop(0) for number in range(count)}
        for name, address in wanted.items():
            self.records.by_address[address] = Attachment(
                claim_uid="claim",
                pod_uid=pod,
                pod_name=pod,
                pod_namespace="team",
                address=address,
                interface=name,
                nad_config=json.dumps(network),
            )
        return wanted

    @contextlib.asynccontextmanager
    async def agent(self, *, connects=True):
        self.local = Local(None, AgentOptions("node", self.root))
        self.attacher = Attacher(self.local, self.records)
        async with background(attachment.run(self.local, self.attacher)):
            if connects:
                await self.runtime.until_connected()
            yield
        await until_equal(lambda: self.runtime.plugins.value, ())

    async def run_pod(self, name, **options):
        return await self.runtime.run_pod(name, "team", name, **options)

    def calls(self):
        return [f"{call.command} {call.environment['CNI_IFNAME']}" for call in self.cni.calls]

    def leases(self):
        return sorted(each.name for each in self.root.glob("var/lib/cni/networks/*/*"))

    def owed(self):
        return [each.interface for each in self.records.by_address.values() if each.sandbox_id]

    def condition(self, aspect):
        found = find(self.local.conditions.value.values(), aspect)
        return found or SimpleNamespace(status=None)

    async def until_attached(self, sandbox, wanted):
        def attached():
            mine = [each for each in self.records.of_pod(sandbox.uid) if each.cni_result]
            return {each.interface: each.address for each in mine if each.sandbox_id == sandbox.id}

        await until_equal(attached, wanted)
        assert sandbox.netns.interfaces() == wanted


@pytest.fixture
async def node(tmp_path, monkeypatch):
    monkeypatch.setattr(attacher_module, "RETRY", Backoff(0.05, 0.05))
    monkeypatch.setattr(attachment, "REDIAL", Backoff(0.01, 0.01))
    node = Node(tmp_path / ("too-long-for-a-socket" * 5))
    async with node.runtime.serving():
        yield node


@pytest.mark.parametrize(("dedicated", "frame_size"), [(True, None), (False, 3)])
async def test_a_pod_has_its_interfaces_from_its_start_to_its_stop(node, dedicated, frame_size):
    node.runtime.dedicated_events, node.runtime.frame_size = dedicated, frame_size
    wanted = node.prepare("web", 2)
    node.prepare("on-the-host")
    async with node.agent():
        await node.runtime.stop_pod(await node.run_pod("plain"))
        await node.run_pod("on-the-host", host_network=True)
        sandbox = await node.run_pod("web")
        assert sandbox.netns.interfaces() == wanted
        assert node.leases() == ["10.0.0.2", "10.0.0.3"]

        await node.runtime.stop_pod(sandbox)
        await node.runtime.remove_pod(sandbox)
    assert node.calls() == ["ADD net0", "ADD net1", "DEL net1", "DEL net0"]
    assert node.cni.calls[-1].environment["CNI_NETNS"] == sandbox.netns.path
    assert (node.leases(), node.owed(), node.runtime.complaints) == ([], [], [])


async def test_a_list_of_an_older_version_is_chained_and_recorded_in_the_current_form(node):
    node.prepare("web", network={"cniVersion": "0.4.0", "plugins": [SRIOV, {"type": "tuning"}]})
    async with node.agent():
        sandbox = await node.run_pod("web")
        result = node.records.of_pod("web")[0].cni_result
        await node.runtime.remove_pod(sandbox)
    ip = {"address": "10.0.0.2/24", "gateway": "10.0.0.1", "interface": 0}
    assert (result["cniVersion"], result["ips"]) == ("1.0.0", [ip])
    old = result | {"cniVersion": "0.4.0", "ips": [ip | {"version": "4"}]}
    assert [(*call[:2], call.config.get("prevResult")) for call in node.cni.calls] == [
        ("sriov", "ADD", None),
        ("tuning", "ADD", old),
        ("tuning", "DEL", old),
        ("sriov", "DEL", old),
    ]


async def test_a_partial_attachment_is_undone_even_if_the_failed_add_cannot_be(node):
    node.prepare("web", 3)
    async with node.agent():
        with (
            node.cni.failing("ADD", "no such VLAN", interface="net1"),
            node.cni.failing("DEL", interface="net1"),
            pytest.raises(SandboxError, match=r"ADD of net1 .* sriov: no such VLAN"),
        ):
            await node.run_pod("web")
    assert node.calls() == ["ADD net0", "ADD net1", "DEL net1", "DEL net0"]
    assert (node.leases(), node.owed()) == ([], [])


@pytest.mark.parametrize(
    ("kind", "cause"), [("absent", "plugin absent is not in the node's"), ("../sh", "type must be")]
)
async def test_a_network_that_cannot_run_fails_only_its_pod_and_owes_nothing(node, kind, cause):
    node.prepare("bad", network={"type": kind})
    wanted = node.prepare("web")
    async with node.agent():
        with pytest.raises(SandboxError, match=cause):
            await node.run_pod("bad")
        assert (node.calls(), node.owed()) == ([], [])
        assert (await node.run_pod("web")).netns.interfaces() == wanted


async def test_a_retry_waits_for_the_clean_up_after_a_slow_plugin_and_others_do_not(
    node, monkeypatch
):
    wanted = node.prepare("web")
    others = node.prepare("other", network=NETWORK | {"type": "host-device"})
    async with node.agent():
        with node.cni.slow("ADD", plugin="sriov"):
            with monkeypatch.context() as patch:
                patch.setattr("nodesmith.devices.nri.plugin.time_to_answer", lambda _: 0.05)
                with pytest.raises(SandboxError, match="raise its NRI plugin_request_timeout"):
                    await node.run_pod("web")
            await until_equal(node.calls, ["ADD net0"])
            assert (await node.run_pod("other")).netns.interfaces() == others
            retry = asyncio.create_task(node.run_pod("web"))
            await until_equal(lambda: len(node.runtime.sandboxes), 2)
        second = await retry
        assert second.netns.interfaces() == wanted
    calls = [(call.command, call.environment["CNI_CONTAINERID"]) for call in node.cni.calls]
    assert calls[2:] == [("DEL", calls[0][1]), ("ADD", second.id)]
    assert (len(node.leases()), node.runtime.complaints) == (2, [])


async def test_an_add_that_ends_after_its_deadline_is_deleted(node):
    node.prepare("web", 2)
    async with node.agent():
        node.runtime.request_timeout = 2
        with node.cni.slow("ADD"):
            with pytest.raises(SandboxError, match=r"had not finished after 1\.6 s"):
                await node.run_pod("web")
            await until_equal(node.calls, ["ADD net0"])
        await until_equal(node.owed, [])
    assert node.calls() == ["ADD net0", "DEL net0"]
    assert (node.leases(), node.runtime.complaints) == ([], [])


async def test_a_failed_del_spares_no_other_device_and_is_repeated_without_the_namespace(node):
    node.prepare("web", 2)
    async with node.agent():
        sandbox = await node.run_pod("web")
        with node.cni.failing("DEL", "the lease is locked", interface="net1"):
            await node.runtime.stop_pod(sandbox)
            assert node.owed() == ["net1"]
            await until_equal(lambda: node.condition("PodsAttached").status, "False")
            assert "team/web" in node.condition("PodsAttached").message
            with pytest.raises(CniError, match="the lease is locked"):
                await node.attacher.detach(node.records.of_pod("web")[1])
        await until_equal(lambda: node.condition("PodsAttached").status, "True")
    assert node.cni.calls[-1].environment["CNI_NETNS"] == ""
    assert (node.leases(), node.owed(), node.runtime.complaints) == ([], [], [])


async def test_a_runtimes_restart_is_caught_up_with(node):
    node.runtime.pods_per_synchronize = 1
    wanted = {name: node.prepare(name) for name in ("kept", "stopped", "renewed", "started")}
    async with node.agent():
        kept, stopped, old = [await node.run_pod(name) for name in list(wanted)[:3]]
        await node.runtime.stop()
        await node.runtime.stop_pod(stopped)
        await node.runtime.stop_pod(old)
        renewed, started = await node.run_pod("renewed"), await node.run_pod("started")
        await node.runtime.start()

        for sandbox in (kept, renewed, started):
            await node.until_attached(sandbox, wanted[sandbox.uid])
        await until_equal(lambda: node.records.of_pod("stopped")[0].sandbox_id, "")
        await node.runtime.remove_pod(old)
        assert renewed.netns.interfaces() == wanted["renewed"]
        assert node.condition("RuntimeConnected").status == "True"

    later = {(each.command, each.environment["CNI_CONTAINERID"]) for each in node.cni.calls[3:]}
    assert later == {("DEL", stopped.id), ("DEL", old.id), ("ADD", renewed.id), ("ADD", started.id)}
    assert (len(node.cni.calls), len(node.leases())) == (7, 3)


async def test_an_add_that_was_never_recorded_is_done_again_after_a_restart(node, monkeypatch):
    wanted = node.prepare("web")
    with monkeypatch.context() as patch:
        patch.setattr(node.records, "attached", lambda *_: forever())
        async with node.agent():
            starting = asyncio.create_task(node.run_pod("web"))
            await eventually(node.leases)
    sandbox = await starting

    async with node.agent():
        await node.until_attached(sandbox, wanted)
    async with node.agent():
        await node.run_pod("plain")
    assert node.calls() == ["ADD net0", "DEL net0", "ADD net0"]
    assert node.leases() == ["10.0.0.2"]


async def test_a_missed_start_is_tried_until_it_works(node):
    wanted = node.prepare("web")
    sandbox = await node.run_pod("web")
    async with contextlib.AsyncExitStack() as agent:
        with node.cni.failing("ADD", "no address is left"):
            await agent.enter_async_context(node.agent())
            await until_equal(lambda: node.condition("PodsAttached").status, "False")
            assert "no address is left" in node.condition("PodsAttached").message
        await node.until_attached(sandbox, wanted)
        await until_equal(lambda: node.condition("PodsAttached").status, "True")


async def test_unpreparing_waits_for_a_running_add_and_deletes_it(node):
    node.prepare("web")
    sandbox = await node.run_pod("web")
    async with contextlib.AsyncExitStack() as agent:
        with node.cni.slow("ADD"):
            await agent.enter_async_context(node.agent())
            await until_equal(node.calls, ["ADD net0"])
            detaching = asyncio.create_task(node.attacher.detach(node.records.of_pod("web")[0]))
        await detaching
    assert node.calls() == ["ADD net0", "DEL net0"]
    assert (sandbox.netns.interfaces(), node.leases(), node.owed()) == ({}, [], [])


async def test_garbage_on_the_socket_costs_only_that_connection(node):
    seeded = random.Random(1)
    noise = [seeded.randbytes(seeded.randrange(200)) for _ in range(10)]
    framed = [struct.pack(">II", seeded.choice([1, 2]), len(each)) + each for each in noise]
    calls = [
        struct.pack(">IIIIBB", side, len(each) + 10, len(each), stream, side, 0) + each
        for each, side, stream in zip(noise, [1, 2] * 5, [1, 1, 2] * 4, strict=False)
    ]
    garbage = [b"HTTP/1.1 400 Bad Request\r\n\r\n", *noise, *framed, *calls]

    async def babble(reader, writer):
        writer.write(garbage.pop() if garbage else b"")
        writer.write_eof()
        with contextlib.suppress(OSError):
            await reader.read()
        writer.transport.abort()

    wanted = node.prepare("web")
    await node.runtime.stop()
    with socket_address(node.root / SOCKET) as address:
        server = await asyncio.start_unix_server(babble, address)
    async with node.agent(connects=False):
        await until_equal(lambda: garbage, [])
        server.close()
        await node.runtime.start()
        await node.runtime.until_connected()
        assert (await node.run_pod("web")).netns.interfaces() == wanted


async def test_a_runtime_that_runs_without_nri_holds_prepares_back(node, monkeypatch):
    monkeypatch.setattr(attachment, "GRACE_SECONDS", 0.05)
    monkeypatch.setattr(attachment, "STEADY_SECONDS", 0.05)
    await node.runtime.stop()
    async with node.agent(connects=False):
        await until_equal(lambda: node.condition("RuntimeConnected").status, "False")
        assert node.local.cannot_attach.value == ""

        (node.root / "run/containerd").mkdir(parents=True)
        (node.root / "run/containerd/containerd.sock").touch()
        reason = await eventually(lambda: node.local.cannot_attach.value)
        assert "/var/run/nri/nri.sock (No such file or directory)" in reason
        await until_equal(lambda: node.condition("RuntimeConnected").message, reason)

        await node.runtime.start()
        await until_equal(lambda: node.condition("RuntimeConnected").status, "True")
        assert node.local.cannot_attach.value == ""


async def test_beside_multus_it_does_nothing(node):
    local = Local(None, AgentOptions("node", node.root, mode="MULTUS"))
    await attachment.run(local, Attacher(local, node.records))
    assert (node.runtime.plugins.value, local.conditions.value) == ((), {})


@virtual_time
async def test_the_condition_follows_only_what_lasts():
    local, link = Local(None, AgentOptions("node", None)), Live(Link(is_up=True))

    async def status_after(seconds, is_up):
        link.set(Link(is_up, "refused"))
        await asyncio.sleep(seconds)
        return local.conditions.value["RuntimeConnected"].status

    steps = [(1, True), (9, False), (1, True), (11, False), (4, True), (1, False), (6, True)]
    async with background(attachment.report_link(local, link)):
        seen = [await status_after(*step) for step in steps]
    assert seen == ["True", "True", "True", "False", "False", "False", "True"]


@pytest.mark.parametrize(
    ("listed", "chosen"),
    [
        ([], None),
        ([("old", "/gone", True)], None),
        ([("new", "", True)], None),
        ([("old", "", False)], "old"),
        ([("new", "/ns", False), ("old", "/ns", False)], "old"),
        ([("old", "/ns", False), ("new", "/ns", True)], "new"),
    ],
)
def test_the_current_sandbox_has_a_namespace_and_if_possible_a_process(listed, chosen):
    sandboxes = [Sandbox(key, "web", netns, runs) for key, netns, runs in listed]
    recorded = [SimpleNamespace(sandbox_id="old", netns="/ns")]
    found = current_sandbox(sandboxes, recorded, lambda netns: netns == "/gone")
    assert (found and found.id) == chosen
