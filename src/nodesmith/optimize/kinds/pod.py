"""The one Pod that all of the optimizer reads.

There may be 150,000, so a pod shares with its siblings whatever it can, as it is decoded.
"""

import sys
from datetime import datetime

import msgspec
from msgspec.structs import force_setattr

from nodesmith.disruption.facts import MIRROR_ANNOTATION
from nodesmith.kube import core
from nodesmith.kube.core import Amounts
from nodesmith.kube.interning import Interner
from nodesmith.kube.meta import (
    Condition,
    Json,
    Labels,
    Model,
)
from nodesmith.kube.view import Index

DEFAULT_SCHEDULER = "default-scheduler"

_PARTS = Interner(capacity=100_000)
_SHARED_SPEC = (
    "containers",
    "init_containers",
    "overhead",
    "resources",
    "node_selector",
    "affinity",
    "tolerations",
    "topology_spread_constraints",
    "volumes",
)
_SHARED_STATUS = ("container_statuses", "init_container_statuses")
# Every running pod has these, and they say nothing that `Ready` does not.
_ROUTINE_CONDITIONS = {
    "PodScheduled",
    "PodReadyToStartContainers",
    "Initialized",
    "ContainersReady",
}


class Resources(Model):
    requests: Amounts = {}
    limits: Amounts = {}


class ResizePolicy(Model):
    resource_name: str = ""
    restart_policy: str = "NotRequired"


class Port(Model):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Model):
    name: str = ""
    resources: Resources = Resources()
    resize_policy: tuple[ResizePolicy, ...] = ()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """For an init container: whether it goes on running beside the others."""
        return self.restart_policy == "Always"


class ClaimSource(Model):
    claim_name: str = ""


class Present(Model):
    """A part of which only the presence matters."""


class Volume(Model):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    portworx_volume: Present | None = None
    rbd: Present | None = None
    vsphere_volume: Present | None = None

    @property
    def is_inline_disk(self) -> bool:
        return bool(
            self.aws_elastic_block_store
            or self.azure_disk
            or self.cinder
            or self.gce_persistent_disk
            or self.iscsi
            or self.portworx_volume
            or self.rbd
            or self.vsphere_volume
        )


class PodClaim(Model):
    """A pod's name for a ResourceClaim, in its spec and in its status."""

    name: str = ""
    resource_claim_name: str = ""


class PodOS(Model):
    name: str = ""


class PodSpec(core.PodSpec):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    overhead: Amounts = {}
    resources: Resources | None = None
    os: PodOS | None = None
    priority: int = 0
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    scheduler_name: str = DEFAULT_SCHEDULER
    host_network: bool = False
    node_selector: Labels = {}
    tolerations: tuple[core.Toleration, ...] = ()
    # Kept whole, so that `scheduling` notices a field that it does not know.
    affinity: Json = {}
    topology_spread_constraints: tuple[Json, ...] = ()
    # Only claims and disks: the others follow a pod anywhere.
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    scheduling_gates: tuple[Present, ...] = ()
    # Gang scheduling, under both of its names.
    workload_ref: Present | None = None
    scheduling_group: Present | None = None

    def __post_init__(self) -> None:
        if self.volumes:
            kept = [
                volume
                for volume in self.volumes
                if volume.persistent_volume_claim or volume.ephemeral or volume.is_inline_disk
            ]
            force_setattr(self, "volumes", tuple(kept))
        force_setattr(self, "node_name", sys.intern(self.node_name))
        force_setattr(self, "scheduler_name", sys.intern(self.scheduler_name or DEFAULT_SCHEDULER))
        _PARTS.compact_fields(self, _SHARED_SPEC)

    @property
    def running_containers(self) -> tuple[Container, ...]:
        """The containers and the sidecars."""
        if not self.init_containers:
            return self.containers
        return (*self.containers, *(each for each in self.init_containers if each.is_sidecar))


class Waiting(Model):
    reason: str = ""


class Terminated(Model):
    reason: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Model):
    waiting: Waiting | None = None
    running: Present | None = None
    terminated: Terminated | None = None


class ContainerStatus(Model):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    # What the kubelet has set aside, and what the container really runs with.
    allocated_resources: Amounts = {}
    resources: Resources | None = None


class PodStatus(core.PodStatus):
    qos_class: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""
    # Without the routine ones, such as PodScheduled, while they are true.
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodClaim, ...] = ()
    extended_resource_claim_status: Present | None = None

    def __post_init__(self) -> None:
        telling = [
            each
            for each in self.conditions
            if each.status != "True" or each.type not in _ROUTINE_CONDITIONS
        ]
        for condition in telling:
            force_setattr(condition, "type", sys.intern(condition.type))
            force_setattr(condition, "status", sys.intern(condition.status))
        force_setattr(self, "conditions", tuple(telling))
        force_setattr(self, "phase", sys.intern(self.phase))
        force_setattr(self, "qos_class", sys.intern(self.qos_class))
        _PARTS.compact_fields(self, _SHARED_STATUS)


class Pod(core.Pod):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_mirror(self) -> bool:
        return MIRROR_ANNOTATION in self.metadata.annotations

    @property
    def is_ready(self) -> bool:
        ready = self.condition("Ready")
        return ready is not None and ready.status == "True"

    @property
    def is_unschedulable(self) -> bool:
        """Whether the scheduler has found no node for it, not even by preemption."""
        if self.spec.node_name or self.status.nominated_node_name or self.is_terminating:
            return False
        scheduled = self.condition("PodScheduled")
        return scheduled is not None and scheduled.reason == "Unschedulable"

    def condition(self, name: str) -> Condition | None:
        for each in self.status.conditions:
            if each.type == name:
                return each
        return None

    def container_status(self, name: str) -> ContainerStatus | None:
        statuses = (*self.status.container_statuses, *self.status.init_container_statuses)
        return next((each for each in statuses if each.name == name), None)


# Pods that have no node yet are under "".
PODS_BY_NODE = Index(Pod, core.PODS_BY_NODE.values)
