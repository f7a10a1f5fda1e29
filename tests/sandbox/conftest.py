"""One sandbox serves the tests that need neither an operator nor our CRDs."""

import json

import pytest_asyncio

from nodesmith.kube.core import Node, Pod
from tests.support.fixtures import refusals_reported
from tests.support.processes import working_in
from tests.support.sharing import delete_all, lasting_sandbox
from tests.support.waiting import until_equal

_CLEARED = (
    "/apis/apps/v1/namespaces/default/deployments",
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    "/apis/certificates.k8s.io/v1/certificatesigningrequests",
    "/api/v1/namespaces/kube-system/secrets",
)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _bare_sandbox(tmp_path_factory, binaries):
    options = {"operator": False, "crds": False, "only": ["tuning"]}
    async with lasting_sandbox(tmp_path_factory, **options) as sandbox:
        yield sandbox
    await until_equal(lambda: working_in(sandbox.control_plane.directory), [])


@pytest_asyncio.fixture(loop_scope="session")
async def bare_sandbox(_bare_sandbox):
    """With no VM, node, token or workload. Its tests need `asyncio(loop_scope="session")`."""
    sandbox, client = _bare_sandbox, _bare_sandbox.client

    async def replica_sets():
        path = "/apis/apps/v1/namespaces/default/replicasets"
        return json.loads(await client.request("GET", path))["items"]

    with refusals_reported(sandbox):
        await sandbox.cloud.remove(*sandbox.cloud.vms)
        for name in list(sandbox.nodes):
            await sandbox.remove_node(name)
        for path in _CLEARED:
            await client.request("DELETE", path)
        await until_equal(replica_sets, [])
        await delete_all(client, Pod, Node)
        yield sandbox
