"""The machine APIs. All have one shape, so their narrow kinds are made from a table."""

from dataclasses import dataclass
from typing import TypeVar

import msgspec

from nodesmith.kube.meta import Model, Object, Resource
from nodesmith.runtime.permissions import READ, Permission

# On a Machine that an Action has marked for deletion: its UID.
RETIRED_BY = "nodesmith.dev/retired-by"

_KindT = TypeVar("_KindT", bound=Object)


class MachineSpec(Model):
    provider_id: str = msgspec.field(default="", name="providerID")


class NodeReference(Model):
    uid: str = ""


class MachineStatus(Model):
    node_ref: NodeReference | None = None


class Machine(Object):
    spec: MachineSpec = MachineSpec()
    status: MachineStatus = MachineStatus()

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None


class GroupSpec(Model):
    replicas: int = 0


class Group(Object):
    """A MachineSet or a MachineDeployment."""

    spec: GroupSpec = GroupSpec()


@dataclass(frozen=True, slots=True)
class MachineApi:
    machine: type[Machine]
    machine_set: type[Group]
    deployment: type[Group] | None
    # Annotations that put a Machine first in a scale-down.
    delete_marks: tuple[str, ...]
    # With `min-size` or `max-size`, an annotation of the pool.
    bounds_prefix: str
    # Whether it is nodesmith's own, where the deployment names the machines that it is to lose.
    is_native: bool = False

    @property
    def groups(self) -> tuple[type[Group], ...]:
        return (self.machine_set, self.deployment) if self.deployment else (self.machine_set,)


def _kind(base: type[_KindT], api_version: str, kind: str) -> type[_KindT]:
    resource = Resource(api_version, kind, f"{kind.lower()}s", namespaced=True)
    return type(base)(kind, (base,), {"resource": resource, "__module__": __name__})  # type: ignore[misc, no-any-return]


def _api(version: str, bounds: str, *marks: str, has_deployments: bool = True) -> MachineApi:
    return MachineApi(
        _kind(Machine, version, "Machine"),
        _kind(Group, version, "MachineSet"),
        _kind(Group, version, "MachineDeployment") if has_deployments else None,
        marks,
        f"{bounds}/cluster-api-autoscaler-node-group-",
        is_native=version.startswith("machine.sapcloud.io/"),
    )


NATIVE = _api(
    "machine.sapcloud.io/v1alpha1",
    "cluster.x-k8s.io",
    "machine.sapcloud.io/marked-for-deletion-time",
)
OPENSHIFT = _api(
    "machine.openshift.io/v1beta1",
    "machine.openshift.io",
    "machine.openshift.io/delete-machine",
    "machine.openshift.io/cluster-api-delete-machine",
    has_deployments=False,
)
CLUSTER_API, OLDER_CLUSTER_API = (
    _api(f"cluster.x-k8s.io/{version}", "cluster.x-k8s.io", "cluster.x-k8s.io/delete-machine")
    for version in ("v1beta2", "v1beta1")
)
# Where two know a node, the first counts.
APIS = (NATIVE, OPENSHIFT, CLUSTER_API, OLDER_CLUSTER_API)

WATCHED: tuple[type[Object], ...] = tuple(k for api in APIS for k in (api.machine, *api.groups))
PERMISSIONS = tuple(
    Permission(kind.resource, (*READ, "patch"), everywhere=True) for kind in WATCHED
)
