"""From the last release to the checkout, first without its agents, and back. And from the first."""

import contextlib
import json

import pytest

from nodesmith.compliance.api import ComplianceCheckResult, ComplianceScan
from nodesmith.devices.api.policy import DeviceAttributes
from nodesmith.devices.slices import ResourceSlice
from nodesmith.install.options import InstallOptions
from nodesmith.install.removal import uninstall
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Key
from nodesmith.machines.api import Machine, MachineSet
from nodesmith.sandbox import EXAMPLES
from nodesmith.sandbox.node.api import NICS_LABEL
from nodesmith.sandbox.standins.nics import Nic, function_at
from nodesmith.tuning.api import BOOTCMDLINE_DEPS_ANNOTATION, DEFAULT_NAMESPACE, Profile, Tuned
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.profiles import is_applied
from tests.devices.test_journeys import Journey
from tests.install.migration.leftovers import all_whole
from tests.install.upgrade.rig import NEW, OLD, Rig, not_read_whole
from tests.support.builders import profile_text, rule, tuned_body
from tests.support.machines import Fleet
from tests.support.tuned_logs import loads_and_rollbacks
from tests.support.waiting import eventually, until_equal

pytestmark = pytest.mark.timeout(900)

SETTINGS = {
    "health": {"port": 0},
    "metrics": {"port": 0},
    "devices": {"nodeSelector": {NICS_LABEL: "true"}},
}
USER_DATA = "#!/bin/sh\njoin --token <<BOOTSTRAP_TOKEN>> --machine <<MACHINE_NAME>>\n"
TUNED = Key("db", DEFAULT_NAMESPACE)


def agents(image):
    return {"tuning": {"image": image}, "devices": {"image": image}}


def tuning(swappiness):
    text = profile_text(vm_swappiness=swappiness) + "[bootloader]\ncmdline=hugepages=8\n"
    return tuned_body(
        "db", rule("db", machineConfigLabels={ROLE_LABEL: "db"}), profiles={"db": text}
    )


class Cluster(Rig):
    """Node `a` is tuned and has VFs. There is also a pool of one machine, and a scan."""

    def __init__(self, *args):
        super().__init__(*args)
        self.devices = Journey(self.sandbox)
        self.host = self.devices.node.host
        self.untuned = self.swappiness

    @property
    def swappiness(self):
        return (self.host / "proc/sys/vm/swappiness").read_text().strip()

    async def fill(self):
        fleet = Fleet(self.sandbox.control_plane, self.client, self.sandbox.namespace, None)
        # The sandbox's own user data has placeholders that a release may not know.
        await fleet.add_secret(**self.sandbox.cloud.secret_data | {"userData": USER_DATA})
        await fleet.add_class()
        await fleet.apply_pool(1)
        await self.client.create(Tuned, tuning(1))
        files = ("devices/policies.yaml", "compliance/binding.yaml", "optimize/policy.yaml")
        await self.devices.apply(*(EXAMPLES / name for name in files))

        async def is_done():
            scans, machines = await self.client.list(ComplianceScan), await fleet.all(Machine)
            phases = [each.status.phase for each in scans] + [each.phase for each in machines]
            assert phases == ["DONE", "Running"]
            return await self.devices.offered()

        await eventually(is_done)

    async def until_reported(self, operator, work=None):
        """Wait until the agent has answered that operator, with TuneD at so much `work`."""

        async def check():
            profile = await self.client.get(Profile, "a", DEFAULT_NAMESPACE)
            asked = profile.metadata.annotations[BOOTCMDLINE_DEPS_ANNOTATION]
            said = (await self.client.get(Node, "a")).metadata.annotations
            assert ("-previous," in asked) == (operator == OLD)
            assert said.get(BOOTCMDLINE_DEPS_ANNOTATION) == asked
            assert work in (None, loads_and_rollbacks(self.sandbox, "a"))
            return is_applied(profile)

        await eventually(check)

    @contextlib.asynccontextmanager
    async def changing_to(self, *, operator, agents):
        """A new agent's TuneD loads the profile once. Nothing else may happen to any node."""
        loads, rollbacks = loads_and_rollbacks(self.sandbox, "a")
        before = await self.landmarks()
        yield
        await self.until_agents_run(agents)
        await self.until_reported(operator, (loads + 1, rollbacks))
        assert await self.landmarks() == before

    async def retune(self, operator, swappiness):
        await self.client.patch(Tuned, TUNED, {"spec": tuning(swappiness)["spec"]})
        await until_equal(lambda: self.swappiness, str(swappiness))
        await self.until_reported(operator)

    async def republish(self, text):
        attribute = {"spec": {"attributes": {"example.com/note": {"string": text}}}}
        await self.client.patch(DeviceAttributes, Key("fast", "dra-driver-sriov"), attribute)

        async def is_published():
            return text in json.dumps(await all_whole(self.client, ResourceSlice))

        await eventually(is_published)

    async def bind_a_vf(self, pod):
        await self.devices.create_pod(pod, driver="vfio-pci")
        _, _, vf = await self.devices.running(pod)
        assert vf.driver == "vfio-pci"
        return vf

    async def free_a_vf(self, pod, vf):
        """Only the checkpoint says which driver it had."""
        assert vf.driver == "vfio-pci"
        await self.sandbox.finish_pod(pod, "default")
        await self.devices.reaches(pod, "Succeeded")
        assert (vf.driver, vf.override) == ("iavf", "")

    async def untune(self):
        """The first agent noted the value, and each has since passed it on."""
        await self.client.delete(Tuned, TUNED)
        await until_equal(lambda: self.swappiness, self.untuned)
        set_aside = ("var/lib/kubelet/plugins/*/checkpoint.lost-*", "run/nodesmith/*.unreadable")
        assert [file for pattern in set_aside for file in self.host.glob(pattern)] == []

    async def landmarks(self):
        kinds = (Node, MachineSet, Machine, Profile, ComplianceCheckResult, ResourceSlice)
        objects = [each for kind in kinds for each in await self.client.list(kind)]
        [scan], cloud = await self.client.list(ComplianceScan), self.sandbox.cloud
        return {
            "objects": {(each.resource.kind, each.name): each.metadata.uid for each in objects},
            "VMs": ([vm.provider_id for vm in cloud.history], list(cloud.vms)),
            "reboots": {name: node.reboots for name, node in self.sandbox.nodes.items()},
            "cordons": [node.spec.unschedulable for node in await self.client.list(Node)],
            "scan": scan.status,
            "swappiness": self.swappiness,
            "changes of VFs": (self.host / "run/nodesmith/vfs.json").read_text(),
            "drivers": [vf.driver for vf in function_at(self.host, Nic().address).vfs],
        }


@contextlib.asynccontextmanager
async def running(release, new_sandbox, home):
    """Gives a cluster that the release has filled, and the VF of its pod `from-old`."""
    nodes = {"a": {"node-role.kubernetes.io/db": ""}}
    bare = {"operator": False, "crds": False, "only": ["fleet"], "refusals_expected": True}
    async with new_sandbox(nodes=nodes, nics=[Nic()], **bare) as sandbox:
        await uninstall(sandbox.client, InstallOptions())
        cluster = Cluster(sandbox, release, home)
        await cluster.install(OLD, settings=SETTINGS)
        await cluster.fill()
        from_old = await cluster.bind_a_vf("from-old")
        await cluster.until_agents_run(OLD)
        await cluster.until_reported(OLD, (1, 0))
        assert {"operator", "agent"} < {line.split()[0] for line in release.starts()}
        assert not_read_whole(await cluster.stored()) == []
        yield cluster, from_old


async def test_an_upgrade_and_the_way_back_disturb_no_node(new_sandbox, previous, tmp_path):
    async with running(previous, new_sandbox, tmp_path) as (cluster, from_old):
        old_areas = await cluster.areas()
        async with cluster.changing_to(operator=NEW, agents=OLD):
            await cluster.install(NEW, settings=agents(OLD))
        # The old operator saves some things only when it stops.
        assert not_read_whole(await cluster.stored()) == []
        await cluster.retune(NEW, 2)
        await cluster.republish("from an old agent")
        from_mixed = await cluster.bind_a_vf("from-mixed")

        async with cluster.changing_to(operator=NEW, agents=NEW):
            await cluster.install(NEW, settings=agents(None))
        await cluster.retune(NEW, 3)
        await cluster.free_a_vf("from-old", from_old)
        from_new = await cluster.bind_a_vf("from-new")
        assert cluster.sandbox.control_plane.refusals() == []

        async with cluster.changing_to(operator=OLD, agents=OLD):
            await cluster.install(NEW, f"--only={','.join(old_areas)}", "--replicas=0")
            await cluster.install(OLD)
        await cluster.free_a_vf("from-mixed", from_mixed)
        await cluster.free_a_vf("from-new", from_new)
        await cluster.untune()


async def test_an_upgrade_from_the_first_release_disturbs_no_node(new_sandbox, first, tmp_path):
    """Only the last release's agents may be kept, and only to that one is there a way back."""
    async with running(first, new_sandbox, tmp_path) as (cluster, from_old):
        async with cluster.changing_to(operator=NEW, agents=NEW):
            await cluster.install(NEW)
        assert not_read_whole(await cluster.stored()) == []
        await cluster.free_a_vf("from-old", from_old)
        await cluster.untune()
        assert cluster.sandbox.control_plane.refusals() == []
