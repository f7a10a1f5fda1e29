import pytest

from nodesmith.kube.core import Node, Pod
from nodesmith.kube.meta import Key
from nodesmith.sandbox.node.kubelet import SimulatedNode
from tests.sandbox.node.subject import PROBE, Subject


@pytest.fixture
async def node(cluster, client, namespace):
    node = SimulatedNode(cluster, namespace, {"rack": "a"}, program=PROBE)
    async with node.running():
        yield node
    await client.delete(Node, Key(node.name))
    for pod in await client.list(Pod):
        if pod.spec.node_name == node.name:
            await client.delete(Pod, pod.key, grace_seconds=0)


@pytest.fixture
def pod(cluster, client, namespace, node):
    return Subject(cluster, client, namespace, node)
