import pytest

from nodesmith.compliance.api import DEFINITIONS
from tests.compliance.scans.rig import Rig
from tests.support.definitions import install_missing
from tests.support.proxy import faulty_proxy


@pytest.fixture
async def rig(client, namespace):
    await install_missing(client, DEFINITIONS)
    async with faulty_proxy(client) as proxy:
        rig = Rig(client, namespace, proxy)
        yield rig
        await rig.remove_nodes()
