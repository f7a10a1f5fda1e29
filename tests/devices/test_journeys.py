"""Pods and their VFs in the whole sandbox, with the real scheduler and the real agent."""

import json
import signal

import pytest
import pytest_asyncio

from nodesmith.devices.api import DEFINITIONS
from nodesmith.devices.settings import DEFAULT_NAMESPACE
from nodesmith.devices.slices import ResourceSlice
from nodesmith.kube.apply import apply_all
from nodesmith.kube.core import Pod
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.sandbox import EXAMPLES
from nodesmith.sandbox.node.claims import ResourceClaim
from nodesmith.sandbox.standins.nics import Nic, function_at
from tests.support.fixtures import refusals_reported
from tests.support.samples import samples_of
from tests.support.sharing import delete_all, lasting_sandbox
from tests.support.waiting import eventually, until_equal

DRIVER = "sriovnetwork.k8snetworkplumbingwg.io"
ADDRESSES = "SRIOVNETWORK_PCI_ADDRESSES"
CLEARED = (Pod, ResourceClaim, ResourceSlice, *(each.kind for each in DEFINITIONS))

pytestmark = pytest.mark.asyncio(loop_scope="module")


class Journey:
    """A sandbox whose node `a` has a NIC."""

    def __init__(self, sandbox):
        self.sandbox, self.client, self.node = sandbox, sandbox.client, sandbox.nodes["a"]

    async def apply(self, *files):
        await apply_all(self.client, [each.body for each in read_manifests(files)])

    async def create_pod(self, name, restart="Never", **config):
        """Create the example's pod under another name, with its own VfConfig if one is given."""
        _, template, pod = (m.body for m in read_manifests([EXAMPLES / "devices/workload.yaml"]))
        template["metadata"]["name"] = pod["metadata"]["name"] = name
        pod["spec"]["resourceClaims"][0]["resourceClaimTemplateName"] = name
        pod["spec"]["restartPolicy"] = restart
        if config:
            opaque = template["spec"]["spec"]["devices"]["config"][0]["opaque"]
            opaque["parameters"] = {
                "apiVersion": f"{DRIVER}/v1alpha1",
                "kind": "VfConfig",
                **config,
            }
        await apply_all(self.client, [template, pod])

    async def status(self, name, namespace="default"):
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        return json.loads(await self.client.request("GET", path))["status"]

    async def reaches(self, name, phase, namespace="default"):
        async def check():
            status = await self.status(name, namespace)
            assert status["phase"] == phase, status
            return True

        await eventually(check)

    async def container_says(self, name, text):
        async def check():
            assert text in json.dumps((await self.status(name)).get("containerStatuses"))
            return True

        await eventually(check)

    async def running(self, name, namespace="default"):
        """Return what the pod holds, what its container got, and its one function."""
        await self.reaches(name, "Running", namespace)
        held = await self.sandbox.pod_devices(name, namespace)
        [injected] = held.containers.values()
        return held, injected, function_at(self.node.host, injected.environment[ADDRESSES])

    async def offered(self):
        slices = await self.client.list(ResourceSlice)
        return sorted((s.spec.node_name, device.name) for s in slices for device in s.entries)

    async def claimed_ips(self, namespace="default"):
        claims = await self.client.list(ResourceClaim, Scope(namespace))
        return sorted(ip for c in claims for d in c.status.devices for ip in d.network_data.ips)

    async def agent(self):
        [pod] = await self.client.list(Pod, Scope(DEFAULT_NAMESPACE))
        return pod.key

    async def restart_agent(self):
        runtime = self.node.devices.runtime
        before = await runtime.until_connected()
        self.node.kill_pod(await self.agent())
        await eventually(lambda: [each for each in runtime.plugins.value if each is not before])

    def leftovers(self):
        patterns = ("var/run/cdi/*", "var/lib/cni/networks/*/*", "dev/vfio/[0-9]*")
        return [each for pattern in patterns for each in self.node.host.glob(pattern)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def _sandbox(tmp_path_factory, binaries):
    async with lasting_sandbox(tmp_path_factory, only=["devices"]) as sandbox:
        yield sandbox


@pytest_asyncio.fixture(loop_scope="module")
async def sandbox(_sandbox):
    """With its operator, but no node, pod, claim, network or policy."""
    with refusals_reported(_sandbox):
        for name in list(_sandbox.nodes):
            await _sandbox.remove_node(name)
        await delete_all(_sandbox.client, *CLEARED)
        yield _sandbox


async def test_vfs_are_made_given_to_pods_and_taken_back_through_restarts(sandbox):
    await sandbox.add_node("a", nics=[Nic()])
    journey, devices = Journey(sandbox), sandbox.nodes["a"].devices
    await sandbox.add_node("plain")
    await journey.apply(EXAMPLES / "devices/policies.yaml")
    await until_equal(journey.offered, [("a", f"0000-3b-02-{n}") for n in range(4)])
    assert await journey.agent(), "a node without NICs has no agent"

    # A claim that cannot be prepared holds its pod back, until its cause is cured.
    await journey.create_pod("first")
    await journey.container_says("first", "NodePrepareResources failed")
    await devices.runtime.until_connected()
    await journey.apply(EXAMPLES / "devices/workload.yaml")
    first, _, first_vf = await journey.running("first")
    router, _, router_vf = await journey.running("router")
    assert first_vf.address != router_vf.address
    assert router.interfaces == {"net1": router_vf.address}
    await until_equal(journey.claimed_ips, ["192.0.2.2/24", "192.0.2.3/24"])

    await journey.create_pod("dpdk", driver="vfio-pci")
    dpdk, injected, dpdk_vf = await journey.running("dpdk")
    assert (dpdk_vf.driver, dpdk.interfaces) == ("vfio-pci", {})
    assert set(injected.device_nodes) == {"/dev/vfio/vfio", f"/dev/vfio/{dpdk_vf.group}"}

    # Neither restart touches a running pod, and the new agent can undo the old one's work.
    await journey.restart_agent()
    devices.runtime.pods_per_synchronize = 1
    await devices.runtime.restart()
    await devices.runtime.until_connected()
    await sandbox.finish_pod("dpdk", "default")
    await journey.reaches("dpdk", "Succeeded")
    assert (dpdk_vf.driver, dpdk_vf.override) == ("iavf", "")
    assert [call.command for call in devices.cni.calls] == ["ADD", "ADD"]
    assert first.interfaces == {"net1": first_vf.address}

    # A pod that starts while NRI is away gets its interface when it is back.
    await devices.runtime.stop()
    await journey.create_pod("late")
    late, _, late_vf = await journey.running("late")
    assert late.interfaces == {}
    await devices.runtime.start()
    await until_equal(lambda: late.interfaces, {"net1": late_vf.address})

    # A pod has not ended, and so its VF is not free, until the agent has unprepared it.
    journey.node.kill_pod(await journey.agent(), signal.SIGSTOP)
    await sandbox.finish_pod("router", "default")
    await journey.container_says("router", "Completed")
    assert (await journey.status("router"))["phase"] == "Running"
    journey.node.kill_pod(await journey.agent())
    await journey.reaches("router", "Succeeded")

    await sandbox.client.delete(Pod, Key("first", "default"))
    await sandbox.client.delete(Pod, Key("late", "default"), grace_seconds=0)
    await until_equal(lambda: sandbox.client.list(ResourceClaim), [])
    await until_equal(journey.leftovers, [])
    assert len(list(journey.node.host.glob("sys/class/net/ens1f0v*"))) == 4
    assert len(await journey.offered()) == 4


async def test_a_pod_gets_its_vf_again_after_a_power_cut(sandbox):
    await sandbox.add_node("a", nics=[Nic()])
    journey = Journey(sandbox)
    await journey.apply(EXAMPLES / "devices/policies.yaml")
    await journey.create_pod("kept", restart="Always", driver="vfio-pci")
    await journey.create_pod("lost", driver="vfio-pci")
    (_, _, kept_vf), (_, _, lost_vf) = [await journey.running(n) for n in ("kept", "lost")]

    await sandbox.switch_off("a")
    await sandbox.switch_on("a")
    await journey.reaches("lost", "Failed")

    async def has_started_again():
        return (await sandbox.pod_devices("kept", "default")).containers

    await eventually(has_started_again)
    assert (kept_vf.driver, lost_vf.driver) == ("vfio-pci", "iavf")


async def test_the_upstream_samples_run_unchanged(sandbox):
    samples = samples_of("devices") / "manifests"
    nics = [Nic(vfs=4), Nic("0000:29:00.0", "ens2", total_vfs=0)]
    await sandbox.add_node("a", nics=nics)
    journey = Journey(sandbox)
    await eventually(lambda: journey.node.devices.runtime.plugins.value)
    names = ("single-vf", "vfio-driver-config", "host-device-kernel")
    await sandbox.kubectl("apply", *(f"--filename={samples / name}.yaml" for name in names))

    single, _, vf = await journey.running("pod0", "vf-test1")
    assert single.interfaces == {"net1": vf.address}
    await eventually(lambda: journey.claimed_ips("vf-test1"))
    _, injected, vf = await journey.running("pod0", "vf-test2")
    assert vf.driver == "vfio-pci"
    assert {"/dev/vhost-net", "/dev/net/tun", "/dev/vfio/vfio"} < set(injected.device_nodes)
    whole, _, _ = await journey.running("pod0", "host-device-demo")
    assert whole.interfaces == {"net1": "0000:29:00.0"}

    for namespace in ("vf-test1", "vf-test2", "host-device-demo"):
        await sandbox.kubectl("-n", namespace, "delete", "pod/pod0")
    assert (journey.leftovers(), vf.driver) == ([], "iavf")
    assert (journey.node.host / "sys/class/net/ens2").exists()
