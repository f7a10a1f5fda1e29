"""The emergency stop as a user meets it: the real commands, operator and agents, audited."""

import asyncio
import json
from pathlib import Path

import pytest

from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.api.node_policy import SriovNetworkNodePolicy
from nodesmith.devices.slices import ResourceSlice
from nodesmith.devices.vfs.agenda import CONFIGURED
from nodesmith.kube.core import Event, Node
from nodesmith.kube.meta import Key
from nodesmith.machines.api import Machine, MachineDeployment
from nodesmith.runtime.conditions import find
from nodesmith.runtime.pause import HANDS_OFF_LABEL
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.sandbox import OPERATOR_USER
from nodesmith.sandbox.standins.hardware import Nic
from nodesmith.tuning.api import DEFAULT_NAMESPACE, Profile, Tuned
from tests.support.actions import App
from tests.support.waiting import PATIENCE, eventually, until_equal

pytestmark = pytest.mark.timeout(900)

EXAMPLES = Path(__file__).parents[3] / "examples"
DEVICES = "dra-driver-sriov"
HERE = {"example.com/fast-network": "yes"}
# The first is to get VFs, and the second has one to offer.
NICS = [Nic(), Nic(address="0000:5e:00.0", interface="ens2f0", vfs=1)]
SETTINGS = {
    "leaderElection": {"duration": "60s", "renewDeadline": "50s"},
    "tuning": {"stock": False},
    "optimize": {"actions": {"settle": "1s"}},
}


class User:
    def __init__(self, sandbox):
        self.sandbox, self.client = sandbox, sandbox.client
        self.host = sandbox.nodes["a"].host
        self.pool = Key("general", sandbox.namespace)

    async def run(self, *args, code=0):
        process = await asyncio.create_subprocess_exec(
            *NODESMITH,
            *args,
            f"--kubeconfig={self.sandbox.kubeconfig}",
            f"--timeout={2 * PATIENCE:g}s",
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await process.communicate())[0].decode()
        assert process.returncode == code, said
        return said

    async def apply(self, *examples):
        await self.sandbox.kubectl("apply", *(f"-f={EXAMPLES / name}" for name in examples))

    async def tune(self, value):
        spec = {
            "profile": [{"name": "p", "data": f"[sysctl]\nvm.max_map_count={value}\n"}],
            "recommend": [{"profile": "p", "priority": 1, "match": [{"label": next(iter(HERE))}]}],
        }
        metadata = {"name": "p", "namespace": DEFAULT_NAMESPACE}
        await self.client.apply(Tuned, {"metadata": metadata, "spec": spec})

    def tuning(self):
        return self._number("proc/sys/vm/max_map_count")

    async def ask_for_vfs(self, count):
        nics = {"pfNames": [Nic().interface]}
        spec = {"resourceName": "r", "nodeSelector": HERE, "nicSelector": nics, "numVfs": count}
        metadata = {"name": "r", "namespace": DEVICES}
        await self.client.apply(SriovNetworkNodePolicy, {"metadata": metadata, "spec": spec})

    def vfs(self):
        return self._number(f"sys/bus/pci/devices/{Nic().address}/sriov_numvfs")

    def _number(self, path):
        """Unlike the kernel's, a simulated host's file is empty while it is rewritten."""
        text = (self.host / path).read_text().strip()
        return int(text) if text else None

    async def devices(self):
        slices = await self.client.list(ResourceSlice)
        return sum(len(each.entries) for each in slices)

    async def scale(self, replicas):
        return await self.client.patch(
            MachineDeployment, self.pool, {"spec": {"replicas": replicas}}
        )

    async def machines(self):
        return [machine.phase for machine in await self.client.list(Machine)]

    async def scans(self):
        return [scan.status.phase for scan in await self.client.list(ComplianceScan)]

    async def label(self, node, value):
        await self.client.patch(Node, Key(node), {"metadata": {"labels": {HANDS_OFF_LABEL: value}}})

    async def sees(self, kind, key, aspect, reason):
        async def read():
            status = (await self.client.get(kind, *key)).status
            found = status and find(status.conditions, aspect)
            return found and found.reason

        await until_equal(read, reason)

    async def sees_observed(self, written):
        async def read():
            status = (await self.client.get(type(written), *written.key)).status
            return status and status.observed_generation

        await until_equal(read, written.metadata.generation)

    async def sees_agents_held(self, reason):
        await self.sees(Profile, Key("a", DEFAULT_NAMESPACE), "Paused", reason)
        await self.sees(NodeDevices, Key("a", DEVICES), CONFIGURED, reason)

    def changes(self):
        """Every write of the operator and its agents that is no report, and the cloud's changes."""
        ours = ("nodesmith", DEFAULT_NAMESPACE, DEVICES, "openshift-compliance")
        writes = [
            str(write)
            for write in self.sandbox.control_plane.writes()
            if write.user.startswith(tuple(f"system:serviceaccount:{each}:" for each in ours))
            and write.resource not in ("events", "leases", "usagecheckpoints")
            and (write.subresource != "status" or write.resource == "nodes")
        ]
        return writes, [
            call for call in self.sandbox.cloud.calls if call[0] not in ("status", "list")
        ]

    async def warnings(self):
        found = await self.client.list(Event)
        return {(each.name, each.count) for each in found if each.type == "Warning"}

    def complaints(self):
        logs = sorted(self.sandbox.control_plane.logs.glob("operator*.log"))
        lines = [line for log in logs for line in log.read_text().splitlines()]
        return [
            line for line in lines if "paused by" in line and json.loads(line)["level"] != "info"
        ]


async def test_a_pause_holds_every_area_and_the_label_one_node(new_sandbox):
    async with new_sandbox(nodes={"a": HERE}, nics=NICS, settings=SETTINGS) as sandbox:
        user = User(sandbox)
        await user.apply("machines-classes.yaml", "machines-general.yaml", "devices/policy.yaml")
        await user.tune(100_000)
        app = await App(sandbox).deploy(1, pod={"nodeSelector": HERE})
        await until_equal(user.machines, ["Running"] * 2, within=3 * PATIENCE)
        await until_equal(user.tuning, 100_000)
        await until_equal(user.devices, 1)
        await sandbox.kubectl(
            "wait",
            "-n",
            DEFAULT_NAMESPACE,
            "profiles.tuned.openshift.io/a",
            "--for=condition=Applied",
            f"--timeout={PATIENCE:g}s",
        )
        await sandbox.kubectl(
            "wait",
            "-n",
            "openshift-compliance",
            "profilebundles",
            "--all",
            "--for=condition=Ready",
            f"--timeout={PATIENCE:g}s",
        )

        said = await user.run("pause", "--reason", "an incident")
        assert "has paused machines, tuning, devices, compliance, optimize, fleet" in said
        await user.sees(Profile, Key("a", DEFAULT_NAMESPACE), "Paused", "Paused")
        before, warnings = user.changes(), await user.warnings()
        assert any(line.startswith(OPERATOR_USER) for line in before[0])

        async def edit_everything(round_):
            await user.tune(200_000 + round_)
            await user.sees_observed(await user.scale(2 + round_))

        await user.ask_for_vfs(2)
        await user.sees_agents_held("Paused")
        await sandbox.kubectl("delete", "-n", DEVICES, "sriovresourcepolicies", "intel")
        await user.apply("compliance/binding.yaml")
        doomed = (await sandbox.client.list(Machine))[0]
        await sandbox.client.delete(Machine, doomed.key)
        await app.resize()
        await app.reaches("Queued", "optimize is paused by pause/all (an incident)")
        await edit_everything(1)
        await sandbox.stop_operator()
        sandbox.start_operator()
        await edit_everything(-1)
        assert f"Machine {doomed.key} is being deleted" in await user.run("pause")
        assert "run `nodesmith resume` first" in await user.run("uninstall", code=1)
        assert user.changes() == before
        assert (user.tuning(), user.vfs(), await user.devices()) == (100_000, 0, 1)
        assert (await user.warnings() - warnings, user.complaints()) == (set(), [])

        # The others stay paused.
        assert "has resumed compliance" in await user.run("resume", "compliance")
        await until_equal(user.scans, ["DONE"], within=3 * PATIENCE)
        assert user.changes()[1] == before[1]
        assert (user.tuning(), user.vfs()) == (100_000, 0)

        await user.label("a", "true")
        await user.run("resume")
        await until_equal(user.machines, ["Running"], within=3 * PATIENCE)
        await user.sees_agents_held("HandsOff")
        await app.reaches("Recommended", f"node a has the label {HANDS_OFF_LABEL}")
        await until_equal(user.devices, 0)
        assert (user.tuning(), user.vfs()) == (100_000, 0)

        await user.label("a", None)
        await until_equal(lambda: (user.tuning(), user.vfs()), (199_999, 2))
        await user.sees(Profile, Key("a", DEFAULT_NAMESPACE), "Paused", None)
        await app.reaches("Succeeded")
        await eventually(lambda: len(sandbox.cloud.vms) == 1)
        assert user.complaints() == []
