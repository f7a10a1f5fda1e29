"""Kubernetes' own kinds, narrowed to the fields that nodesmith reads.

Every field here is paid for once per cached object, and there may be 150,000 pods.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

import msgspec

from nodesmith.kube.meta import Condition, Json, Labels, Model, Object, Resource
from nodesmith.kube.view import Index

OS_LABEL = "kubernetes.io/os"
ROLE_LABEL_PREFIX = "node-role.kubernetes.io/"

# Quantities by resource. The API server sends text, but a manifest may hold numbers.
Amounts = Mapping[str, str | int | float]


class Namespace(Object):
    resource: ClassVar = Resource("v1", "Namespace", "namespaces", namespaced=False)


class ConfigMap(Object):
    resource: ClassVar = Resource("v1", "ConfigMap", "configmaps", namespaced=True)
    data: Labels = {}


class Secret(Object):
    resource: ClassVar = Resource("v1", "Secret", "secrets", namespaced=True)
    data: Mapping[str, bytes] = {}

    def __repr__(self) -> str:
        return f"Secret({self.key})"


class Taint(Model):
    key: str
    effect: str
    value: str = ""
    time_added: datetime | None = None


class Toleration(Model):
    """As in a pod."""

    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class NodeSpec(Model):
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeAddress(Model):
    type: str
    address: str


class AttachedVolume(Model):
    name: str


class RuntimeHandler(Model):
    name: str = ""


class Endpoint(Model, rename="pascal"):
    port: int = 0


class DaemonEndpoints(Model):
    kubelet_endpoint: Endpoint = Endpoint()


class NodeStatus(Model):
    conditions: tuple[Condition, ...] = ()
    capacity: Amounts = {}
    allocatable: Amounts = {}
    daemon_endpoints: DaemonEndpoints = DaemonEndpoints()
    addresses: tuple[NodeAddress, ...] = ()
    volumes_attached: tuple[AttachedVolume, ...] = ()
    runtime_handlers: tuple[RuntimeHandler, ...] = ()


class Node(Object):
    """All areas share it: a second Struct would mean a second watch of every heartbeat."""

    resource: ClassVar = Resource("v1", "Node", "nodes", namespaced=False)
    has_heartbeats: ClassVar[bool] = True
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def allocatable(self) -> Amounts:
        """With the API server's default, for a manifest."""
        return self.status.allocatable or self.status.capacity

    @property
    def is_ready(self) -> bool:
        return any(
            each.type == "Ready" and each.status == "True" for each in self.status.conditions
        )

    @property
    def is_down(self) -> bool:
        """Whether it is reported as not ready. A manifest need not say."""
        return any(
            each.type == "Ready" and each.status != "True" for each in self.status.conditions
        )


class PodSpec(Model):
    node_name: str = ""


class PodStatus(Model):
    phase: str = ""


class Pod(Object):
    resource: ClassVar = Resource("v1", "Pod", "pods", namespaced=True)
    # Waking up for a change costs more than handling it, and pods change all the time.
    gathering: ClassVar[float] = 0.05
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


PODS_BY_NODE = Index(Pod, lambda pod: (pod.spec.node_name,))


class DaemonSetStatus(Model):
    observed_generation: int = 0
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    number_unavailable: int = 0


class DaemonSet(Object):
    resource: ClassVar = Resource("apps/v1", "DaemonSet", "daemonsets", namespaced=True)
    spec: Json = {}
    status: DaemonSetStatus = DaemonSetStatus()


class DeploymentSpec(Model):
    replicas: int = 1


class DeploymentStatus(Model):
    observed_generation: int = 0
    replicas: int = 0
    available_replicas: int = 0
    terminating_replicas: int = 0
    conditions: tuple[Condition, ...] = ()


class Deployment(Object):
    resource: ClassVar = Resource("apps/v1", "Deployment", "deployments", namespaced=True)
    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class LeaseSpec(Model):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0


class Lease(Object):
    resource: ClassVar = Resource("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)
    spec: LeaseSpec = LeaseSpec()


class Event(Object):
    resource: ClassVar = Resource("v1", "Event", "events", namespaced=True)
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0


class CrdStatus(Model):
    # The server writes null here until its controllers have looked at a new definition.
    conditions: tuple[Condition, ...] | None = None


class CustomResourceDefinition(Object):
    resource: ClassVar = Resource(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
        namespaced=False,
    )
    status: CrdStatus = CrdStatus()
