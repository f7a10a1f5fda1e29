import asyncio
import contextlib
from dataclasses import replace

import pytest

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import install_crds
from nodesmith.install.options import InstallOptions
from nodesmith.install.progress import Progress
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition, Deployment, Node
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key
from tests.install.helm import Helm, ensure_helm
from tests.support.builders import node_body, schemaless_crd
from tests.support.deployments import deployment_body
from tests.support.waiting import eventually, until_equal


class Recorded(Progress):
    def __init__(self):
        self.outcomes, self.reports, self.warnings = {}, [], []

    def outcome(self, subject, outcome):
        self.outcomes[subject] = outcome

    def report(self, message):
        self.reports.append(message)

    def warn(self, message):
        self.warnings.append(message)


@pytest.fixture
def progress():
    return Recorded()


@pytest.fixture(scope="session")
def our_crds(cluster):
    async def install():
        async with Client(await load_credentials(cluster.kubeconfig)) as client:
            await install_crds(client)

    asyncio.run(install())


@pytest.fixture
def options(namespace, our_crds):
    """Makes the options of an installation that keeps to this test's namespaces.

    The cluster has our CRDs already, so it compares them only with `crds`.
    """

    def make(*only, settings=None, crds=False, **fields):
        names = ("tuning", "devices", "compliance", "optimize")
        homes = {area: {"namespace": f"{namespace}-{area}"} for area in names}
        areas = [a if crds else replace(a, definitions=tuple) for a in select_areas(only)]
        usual = {"namespace": namespace, "settings": homes | (settings or {}), "areas": areas}
        return InstallOptions(**usual | fields)

    return make


@pytest.fixture
async def add_node(client, namespace):
    added = []

    async def add(name, annotations=None, *, finalizers=(), ready="True", **spec):
        body = node_body(f"{namespace}-{name}")
        body["metadata"] |= {"annotations": annotations, "finalizers": finalizers}
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        added.append(await client.create(Node, body | {"spec": spec, "status": status}))
        return added[-1]

    yield add
    for node in added:
        await client.patch(Node, node.key, {"metadata": {"finalizers": None}})
        await client.delete(Node, node.key)


@pytest.fixture
async def add_rival(client, namespace):
    """Most count in any namespace, so none may outlast its test."""
    added = []

    async def add(name):
        added.append(await client.create(Deployment, deployment_body(name, namespace)))

    yield add
    for each in added:
        await client.delete(Deployment, each.key)


@pytest.fixture
def remove_crd(client):
    async def remove(resource):
        with contextlib.suppress(NotFoundError):
            await client.delete(CustomResourceDefinition, Key(str(resource)))
        await until_equal(lambda: client.find(CustomResourceDefinition, str(resource)), None)
        await until_equal(lambda: Discovery(client).serves(resource), False)

    return remove


@pytest.fixture
async def serve(client, remove_crd):
    """Gives the shared cluster another project's kind, until the end of the test."""
    served = []

    async def add(resource):
        crd = schemaless_crd(resource)
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
        await client.create(CustomResourceDefinition, crd)
        served.append(resource)
        await eventually(lambda: Discovery(client).serves(resource))

    yield add
    for resource in served:
        await remove_crd(resource)


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    return Helm(ensure_helm(), tmp_path_factory.mktemp("helm"))
