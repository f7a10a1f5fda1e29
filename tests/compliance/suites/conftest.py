import pytest

from nodesmith.compliance.api import DEFINITIONS
from tests.compliance.suites.rig import open_rig
from tests.support.definitions import install_missing


@pytest.fixture
async def idle_rig(cluster, client, namespace):
    await install_missing(client, DEFINITIONS)
    async with open_rig(cluster, client, namespace) as rig:
        yield rig


@pytest.fixture
async def rig(idle_rig):
    await idle_rig.start()
    return idle_rig
