"""Clusters that tuning's tests share. Each test leaves them as it found them."""

import contextlib
import secrets
from datetime import timedelta

import pytest
import pytest_asyncio

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import install_crds
from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace
from nodesmith.kube.credentials import load_credentials
from nodesmith.runtime import controller as runtime
from nodesmith.tuning import area
from nodesmith.tuning.controllers import daemonset
from nodesmith.tuning.kernel import controller as kernel
from nodesmith.tuning.kernel import wiring as kernel_wiring
from nodesmith.tuning.performance import wiring as performance
from tests.support.fixtures import bare_cluster, refusals_reported
from tests.support.sharing import lasting_sandbox
from tests.support.tuning import Rig
from tests.tuning.lending import clear_sandbox, remove_openshift_crds


@pytest.fixture
def short_pauses(monkeypatch):
    """For controllers that run in this process."""
    brief = timedelta(milliseconds=50)
    monkeypatch.setattr(area, "SUMMARY_DELAY", brief)
    monkeypatch.setattr(daemonset, "REMOVAL_POLL", brief)
    monkeypatch.setattr(kernel, "PRUNE_GRACE", brief)
    monkeypatch.setattr(kernel_wiring, "SETTLE", brief)
    monkeypatch.setattr(performance, "NODE_DELAY", brief)
    monkeypatch.setattr(runtime, "UNKNOWN_STATE_DELAY", 0.5)


@contextlib.asynccontextmanager
async def _admin(plane):
    async with Client(await load_credentials(plane.kubeconfig)) as client:
        yield client


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def tuning_cluster(cluster):
    """`cluster`, with tuning's CRDs."""
    async with _admin(cluster) as client:
        await install_crds(client, select_areas(["tuning"]))
    return cluster


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def spare_cluster(tmp_path_factory, binaries):
    """A second one, which no other area sees: a test may restart it, or make it OpenShift."""
    with bare_cluster(tmp_path_factory, binaries) as plane:
        async with _admin(plane) as client:
            await install_crds(client, select_areas(["tuning"]))
        yield plane


@contextlib.asynccontextmanager
async def _rig_on(plane):
    async with _admin(plane) as client:
        rig = Rig(plane, client, f"test-{secrets.token_hex(4)}")
        await client.create(Namespace, {"metadata": {"name": rig.namespace}})
        await rig.clear()
        yield rig
        await rig.clear()


@pytest.fixture
async def rig(tuning_cluster, short_pauses):
    async with _rig_on(tuning_cluster) as rig:
        yield rig


@pytest.fixture
async def spare_rig(spare_cluster, short_pauses):
    async with _rig_on(spare_cluster) as rig:
        yield rig
        await remove_openshift_crds(rig.client)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _tuning_sandbox(tmp_path_factory, binaries):
    async with lasting_sandbox(tmp_path_factory, only=["tuning"], operator=False) as sandbox:
        yield sandbox


@pytest_asyncio.fixture(loop_scope="session")
async def empty_sandbox(_tuning_sandbox):
    """With no node and no operator. Its tests need `asyncio(loop_scope="session")`."""
    with refusals_reported(_tuning_sandbox):
        yield _tuning_sandbox
        await clear_sandbox(_tuning_sandbox)
