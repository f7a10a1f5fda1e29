"""Machine."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from nodesmith.kube.core import NodeAddress, Taint
from nodesmith.kube.crd import OPEN_ENDED
from nodesmith.kube.meta import Condition, Labels, Model, Object, Resource
from nodesmith.machines.api.machine_class import API_VERSION
from nodesmith.machines.names import NODE_LABEL


class Phase(StrEnum):
    NEW = ""
    PENDING = "Pending"
    CRASH_LOOP = "CrashLoopBackOff"
    AVAILABLE = "Available"  # Created, where there is no cluster for it to join.
    RUNNING = "Running"
    UNKNOWN = "Unknown"
    FAILED = "Failed"
    TERMINATING = "Terminating"
    UPDATING = "InPlaceUpdating"
    UPDATED = "InPlaceUpdateSuccessful"
    UPDATE_FAILED = "InPlaceUpdateFailed"


class OperationType(StrEnum):
    CREATE = "Create"
    HEALTH_CHECK = "HealthCheck"
    DELETE = "Delete"
    DRAIN = "DrainNode"
    UPDATE = "InPlaceUpdate"


class OperationState(StrEnum):
    PROCESSING = "Processing"
    SUCCESSFUL = "Successful"
    FAILED = "Failed"


class ClassReference(Model):
    """The MachineClass, in the Machine's own namespace. Only the name counts."""

    name: str = ""
    kind: str = ""
    api_group: str = ""
    namespace: str = ""


class TemplateMetadata(Model):
    labels: Labels = {}
    annotations: Labels = {}


class ConfigMapSource(Model):
    name: str
    namespace: str
    kubelet_config_key: str
    resource_version: str = ""
    uid: str = ""


class ConfigSource(Model):
    config_map: ConfigMapSource | None = None


class NodeTemplateSpec(Model):
    """Only `taints` has an effect. The rest is accepted, as in a Node's spec."""

    taints: tuple[Taint, ...] = ()
    config_source: ConfigSource | None = None
    external_id: str = msgspec.field(default="", name="externalID")
    pod_cidr: str = msgspec.field(default="", name="podCIDR")
    pod_cidrs: tuple[str, ...] = msgspec.field(default=(), name="podCIDRs")
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False


class NodeTemplate(Model):
    """Labels, annotations and taints to keep on the Node."""

    metadata: Annotated[TemplateMetadata, OPEN_ENDED] = TemplateMetadata()
    spec: NodeTemplateSpec = NodeTemplateSpec()


class MachineSpec(Model):
    """Durations are written as in Go, such as `20m`. What is absent comes from the settings."""

    machine_class: ClassReference = msgspec.field(default=ClassReference(), name="class")
    provider_id: Annotated[str, Meta(description="The VM, once it exists.")] = msgspec.field(
        default="", name="providerID"
    )
    node_template: NodeTemplate = NodeTemplate()
    creation_timeout: Annotated[str, Meta(description="How long it may take to join.")] = ""
    health_timeout: Annotated[str, Meta(description="How long it may stay unhealthy.")] = ""
    disable_health_timeout: Annotated[bool, Meta(description="Never fail it for health.")] = False
    drain_timeout: Annotated[str, Meta(description="How long before a drain uses force.")] = ""
    max_evict_retries: Annotated[
        int | None, Meta(description="Refused evictions before a pod is deleted instead.")
    ] = None
    node_conditions: Annotated[
        str | None, Meta(description="Conditions, with commas between, that mean unhealthy.")
    ] = None
    in_place_update_timeout: Annotated[
        str, Meta(description="How long an in-place update may take.")
    ] = ""
    machine_preserve_timeout: Annotated[
        str, Meta(description="How long a preserved machine is kept.")
    ] = ""


class Operation(Model):
    """What was last done or tried."""

    type: str = ""
    state: Annotated[str, Meta(description="Processing, Successful or Failed.")] = ""
    description: str = ""
    error_code: Annotated[str, Meta(description="The driver's code for a failure.")] = ""
    last_update_time: datetime | None = None


class CurrentStatus(Model):
    phase: str = ""
    last_update_time: Annotated[datetime | None, Meta(description="When the phase began.")] = None
    timeout_active: bool = False
    preserve_expiry_time: Annotated[
        datetime | None, Meta(description="Until when the machine is preserved.")
    ] = None


class NodeCondition(Condition):
    last_heartbeat_time: datetime | None = None


class MachineStatus(Model):
    current_status: CurrentStatus = CurrentStatus()
    last_operation: Operation = Operation()
    conditions: Annotated[tuple[NodeCondition, ...], Meta(description="The Node's.")] = ()
    addresses: tuple[NodeAddress, ...] = ()
    last_known_state: Annotated[str, Meta(description="The driver's own notes.")] = ""


class Machine(Object):
    """One virtual machine, and the Node that it becomes."""

    resource: ClassVar = Resource(API_VERSION, "Machine", "machines", namespaced=True)
    spec: MachineSpec = MachineSpec()
    status: MachineStatus = MachineStatus()

    @property
    def node_name(self) -> str:
        return self.metadata.labels.get(NODE_LABEL, "")

    @property
    def is_identified(self) -> bool:
        """Whether its VM and the name of its Node are known."""
        return bool(self.spec.provider_id and self.node_name)

    @property
    def phase(self) -> str:
        return self.status.current_status.phase

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None or self.phase == Phase.TERMINATING
