"""Everything under test runs as a user who has exactly `PERMISSIONS`."""

import json
import secrets

import pytest

from nodesmith.disruption.api import DEFINITIONS
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from tests.disruption.world import World, grant_permissions


@pytest.fixture(scope="session")
def restricted_kubeconfig(cluster):
    for crd in (each.manifest() for each in DEFINITIONS):
        if not cluster.kubectl("get", "crd", crd["metadata"]["name"], "--ignore-not-found"):
            crd["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "nodesmith"}
            cluster.kubectl("create", "-f", "-", stdin=json.dumps(crd))
    return grant_permissions(cluster)


@pytest.fixture
async def world(cluster, client, restricted_kubeconfig):
    async with Client(await load_credentials(restricted_kubeconfig)) as restricted:
        world = World(cluster, client, restricted, f"t{secrets.token_hex(4)}")
        await world.prepare()
        yield world
        await world.clear()
