"""The installed operator and agent, with their own accounts, under a pod that has a VF."""

from nodesmith.devices.api.node_policy import SriovNetworkNodePolicy
from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.kube.apply import apply_all
from nodesmith.kube.core import Node, Pod
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.meta import Key
from nodesmith.sandbox import EXAMPLES
from nodesmith.sandbox.standins.nics import Nic, function_at
from tests.devices.vfs.builders import PF
from tests.support.waiting import eventually, until_equal

HOME = "sriov-network-operator"


async def test_a_pod_makes_way_for_new_vfs_in_a_cluster_with_devices_alone(new_sandbox):
    settings = {"devices": {"vfs": {"policyNamespace": HOME}}}
    files = [EXAMPLES / "devices" / name for name in ("policies.yaml", "workload.yaml")]
    policy, *others = (each.body for each in read_manifests(files))
    policy["metadata"]["namespace"] = HOME
    async with new_sandbox(
        nodes={"a": {}}, nics=[Nic()], only=["devices"], settings=settings
    ) as sandbox:
        client, function = sandbox.client, function_at(sandbox.nodes["a"].host, PF)

        async def is_running():
            return (await client.get(Pod, "router", "default")).status.phase == "Running"

        async def is_given_back():
            ledger = await client.get(DisruptionLedger, LEDGER_NAME)
            return not (ledger.spec.permits or (await client.get(Node, "a")).spec.unschedulable)

        await sandbox.kubectl("create", "namespace", HOME)
        await apply_all(client, [policy, *others])
        await eventually(is_running)
        key = Key(policy["metadata"]["name"], HOME)
        await client.patch(SriovNetworkNodePolicy, key, {"spec": {"numVfs": 6}})
        await until_equal(lambda: len(function.vfs), 6)
        assert await client.find(Pod, "router", "default") is None
        await eventually(is_given_back)
