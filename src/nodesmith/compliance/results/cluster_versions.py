"""Asking a cluster for the versions on which fixes depend."""

from collections.abc import Collection
from typing import ClassVar

from nodesmith.compliance import marks
from nodesmith.kube.client import Client
from nodesmith.kube.decoding import decode_answer
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import Model, Object, Resource
from nodesmith.runtime.permissions import Permission

OPENSHIFT_API_SERVER = "openshift-apiserver"


class _Operand(Model):
    name: str = ""
    version: str = ""


class _Operands(Model):
    versions: tuple[_Operand, ...] | None = None


class ClusterOperator(Object):
    resource: ClassVar = Resource(
        "config.openshift.io/v1", "ClusterOperator", "clusteroperators", namespaced=False
    )
    status: _Operands = _Operands()


class _ServerVersion(Model):
    git_version: str


OPENSHIFT_PERMISSION = Permission(ClusterOperator.resource, ("get",), names=(OPENSHIFT_API_SERVER,))


async def cluster_versions(client: Client, asked: Collection[str]) -> dict[str, str]:
    """Return the version for each annotation in `asked` that stands for one."""
    versions = {}
    if marks.K8S_VERSION in asked:
        answer = await client.request("GET", "/version")
        versions[marks.K8S_VERSION] = decode_answer(_ServerVersion, answer).git_version
    if marks.OCP_VERSION in asked and await Discovery(client).serves(ClusterOperator.resource):
        operator = await client.find(ClusterOperator, OPENSHIFT_API_SERVER)
        for operand in (operator.status.versions if operator else None) or ():
            if operand.name == OPENSHIFT_API_SERVER:
                versions[marks.OCP_VERSION] = operand.version
    return versions
