import json

import pytest

from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.kube.crd import Definition
from nodesmith.sandbox.standins.kernel import simulated_kernel
from nodesmith.sandbox.standins.nics import add_nic
from tests.support.claims import NIC, Rig


@pytest.fixture(scope="session")
def networks(cluster):
    manifest = json.dumps(Definition(NetworkAttachmentDefinition).manifest())
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f-", stdin=manifest)
    cluster.kubectl("wait", "--for=condition=Established", "-f-", stdin=manifest)


@pytest.fixture
async def rig(networks, client, namespace, tmp_path):
    root = tmp_path / "host"
    add_nic(root, NIC)
    with simulated_kernel(root) as kernel:
        rig = Rig(client, namespace, root, kernel)
        await rig.network()
        yield rig
