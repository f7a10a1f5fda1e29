import json

import pytest

from nodesmith.kube.scope import collection_path
from nodesmith.optimize.api.history import DEFINITIONS, UsageCheckpoint
from nodesmith.optimize.usage import checkpoints
from tests.support.waiting import eventually


@pytest.fixture(scope="session")
def checkpoint_kind(cluster):
    crd = DEFINITIONS[0].manifest()
    name = crd["metadata"]["name"]
    if not cluster.kubectl("get", "crd", name, "--ignore-not-found"):
        crd["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "nodesmith"}
        cluster.kubectl("create", "-f", "-", stdin=json.dumps(crd))
    return name


@pytest.fixture
async def checkpointing(checkpoint_kind, client, monkeypatch):
    monkeypatch.setattr(checkpoints, "WRITE_GAP", 0)
    await eventually(lambda: client.request("GET", collection_path(UsageCheckpoint.resource)))
