import pytest

from nodesmith.compliance.api import DEFINITIONS
from nodesmith.install.crds import install_definitions
from tests.compliance.suites.rig import open_rig


@pytest.fixture
async def idle_rig(cluster, client, namespace):
    await install_definitions(client, DEFINITIONS)
    async with open_rig(cluster, client, namespace) as rig:
        yield rig


@pytest.fixture
async def rig(idle_rig):
    await idle_rig.start()
    return idle_rig
