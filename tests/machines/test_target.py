"""Machines whose Nodes are in another cluster, which has none of our CRDs."""

from nodesmith.kube.core import Node
from nodesmith.machines.api import Machine
from tests.support.machines import Fleet, install_machines_crds


async def test_machines_in_one_cluster_become_nodes_in_another(
    new_sandbox, cluster, client, namespace
):
    await install_machines_crds(client)
    async with new_sandbox(operator=False, crds=False, only=["machines"]) as target:
        fleet = Fleet(cluster, client, namespace, None)
        fleet.cloud = target.cloud
        await fleet.add_secret()
        await fleet.add_class()
        async with fleet.operator(client, target_kubeconfig=str(target.kubeconfig)):
            await fleet.running("far")
            assert await fleet.get(Node, "far") is None
            assert await target.client.find(Node, "far")
            await fleet.delete(Machine, "far")
            await fleet.until_gone(Machine, "far")
        assert (await target.client.list(Node), target.cloud.vms) == ([], {})
