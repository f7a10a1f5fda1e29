"""One sandbox serves the tests of this folder itself. They come last, so it never idles."""

import pytest_asyncio

from nodesmith.compliance import api
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.core import ConfigMap, Pod
from nodesmith.kube.scope import Scope, collection_path
from tests.support.fixtures import refusals_reported
from tests.support.sharing import lasting_sandbox
from tests.support.waiting import until_equal

NAMESPACE = ComplianceSettings().namespace
# Each before those that it would make again.
_CLEARED = (
    api.ScanSettingBinding,
    api.ComplianceSuite,
    api.ComplianceScan,
    api.TailoredProfile,
    api.ProfileBundle,
    ConfigMap,
)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_sandbox(tmp_path_factory, binaries, openscap):
    # Or the successor of a killed operator would wait for the lease.
    settings = {"leaderElection": {"enabled": False}}
    options = {"only": ["compliance"], "operator": False, "settings": settings}
    async with lasting_sandbox(tmp_path_factory, **options) as sandbox:
        yield sandbox


@pytest_asyncio.fixture(loop_scope="session")
async def sandbox(shared_sandbox):
    """It has an operator, and no node or scan. Its tests must run on the session's loop."""
    with refusals_reported(shared_sandbox):
        if not shared_sandbox.operators:
            shared_sandbox.start_operator()
        await _clear(shared_sandbox)
        yield shared_sandbox


async def _clear(sandbox):
    client = sandbox.client
    for kind in _CLEARED:
        but_built_in = "metadata.name!=kubernetes"
        path = collection_path(kind.resource, NAMESPACE)
        await client.request("DELETE", path, params={"fieldSelector": but_built_in})
        scope = Scope(NAMESPACE, field_selector=but_built_in)
        await until_equal(lambda kind=kind, scope=scope: client.list(kind, scope), [])
    for kind in (api.ComplianceCheckResult, Pod):
        await until_equal(lambda kind=kind: client.list(kind, Scope(NAMESPACE)), [])
    for name in list(sandbox.nodes):
        await sandbox.remove_node(name)
