import pytest

from tests.compliance.bundles.rig import Rig, install_crds


@pytest.fixture(scope="session")
def content_crds(cluster):
    install_crds(cluster)


@pytest.fixture
def rig(content_crds, cluster, client, namespace):
    return Rig(cluster, client, namespace)
