import json

import pytest

from nodesmith.kube.core import Node
from nodesmith.machines.api import DEFINITIONS
from tests.machines.pools.rig import Rig


@pytest.fixture(scope="session")
def pool_crds(cluster):
    crds = "\n".join(json.dumps(definition.manifest()) for definition in DEFINITIONS)
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=crds)
    cluster.kubectl("wait", "--for=condition=Established", "-f-", stdin=crds)


@pytest.fixture
async def rig(pool_crds, cluster, client, namespace):
    rig = Rig(cluster, client, namespace)
    yield rig
    for node in await rig.nodes():
        await client.delete(Node, node.key)
