"""One API server and one sandbox serve nearly all of the area's tests."""

import shutil

import pytest
import pytest_asyncio

from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.optimize.api.gitops import Application
from nodesmith.optimize.kinds import DeploymentConfig
from nodesmith.optimize.pools.kinds import CLUSTER_API, OPENSHIFT
from tests.optimize.clearing import clear_cluster, forget_actions
from tests.optimize.nodes.rig import serve
from tests.support.actions import WatchedSandbox
from tests.support.fixtures import bare_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, binaries):
    """The optimizer looks at a whole cluster, and so cannot share one with other areas' tests."""
    with bare_cluster(tmp_path_factory, binaries) as plane:
        yield plane


@pytest.fixture
async def whole_cluster(cluster):
    """`cluster`, for a test that uses any namespace, Nodes or CRDs. Its audit log has a past."""
    async with Client(await load_credentials(cluster.kubeconfig), user_agent="test") as client:
        await clear_cluster(client)
        yield cluster
        await clear_cluster(client)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_sandbox(tmp_path_factory, binaries):
    directory = tmp_path_factory.mktemp("sandbox")
    async with WatchedSandbox(directory, ["optimize"], nodes={"a": {}, "b": {}}) as sandbox:
        machine_apis = (
            kind for api in (OPENSHIFT, CLUSTER_API) for kind in (api.machine, *api.groups)
        )
        await serve(sandbox.client, *machine_apis, DeploymentConfig, Application)
        async with sandbox.watched():
            yield sandbox
    shutil.rmtree(directory / "etcd")


@pytest_asyncio.fixture(loop_scope="session")
async def sandbox(shared_sandbox):
    """It has the nodes `a` and `b`, and no operator. Its tests must run on the session's loop."""
    with shared_sandbox.reported():
        yield shared_sandbox
    await forget_actions(shared_sandbox.client)
