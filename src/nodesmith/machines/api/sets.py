"""MachineSet and MachineDeployment."""

from datetime import datetime
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from nodesmith.kube.crd import OPEN_ENDED
from nodesmith.kube.meta import Condition, Model, Object, Resource
from nodesmith.kube.selectors import LabelSelector
from nodesmith.machines.api.machine import ClassReference, MachineSpec, Operation, TemplateMetadata
from nodesmith.machines.api.machine_class import API_VERSION


class MachineTemplate(Model):
    """What each machine is made from."""

    metadata: Annotated[TemplateMetadata, OPEN_ENDED] = TemplateMetadata()
    spec: MachineSpec = MachineSpec()


class PoolSpec(Model):
    replicas: Annotated[int, Meta(description="How many machines there should be.")] = 0
    selector: Annotated[
        LabelSelector, Meta(description="Must not be empty, and must match the template's labels.")
    ] = LabelSelector()
    min_ready_seconds: Annotated[
        int, Meta(description="How long a machine must be Running to count as available.")
    ] = 0
    auto_preserve_failed_machine_max: Annotated[
        int, Meta(description="How many failed machines to keep for a look.")
    ] = 0


class FailedMachine(Model):
    name: str = ""
    provider_id: str = msgspec.field(default="", name="providerID")
    owner_ref: str = ""
    last_operation: Operation = Operation()


class PoolStatus(Model):
    observed_generation: int = 0
    replicas: Annotated[int, Meta(description="All machines, terminating ones too.")] = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    preserved_failed_replicas: int = 0
    failed_machines: Annotated[
        tuple[FailedMachine, ...], Meta(description="Up to 100 whose last operation failed.")
    ] = ()


class MachineSetSpec(PoolSpec):
    template: MachineTemplate = MachineTemplate()
    machine_class: Annotated[ClassReference, Meta(description="Unused.")] = ClassReference()


class MachineSetStatus(PoolStatus):
    fully_labeled_replicas: int = 0
    auto_preserve_failed_machine_count: int = 0
    last_operation: Operation = Operation()
    conditions: tuple[Condition, ...] = msgspec.field(default=(), name="machineSetCondition")


class MachineSet(Object):
    """A number of identical machines."""

    resource: ClassVar = Resource(API_VERSION, "MachineSet", "machinesets", namespaced=True)
    spec: MachineSetSpec = MachineSetSpec()
    status: MachineSetStatus = MachineSetStatus()


class RollingUpdate(Model):
    max_surge: Annotated[
        int | str | None, Meta(description="Extra machines allowed: a count or a percentage.")
    ] = None
    max_unavailable: Annotated[
        int | str | None, Meta(description="Missing machines allowed: a count or a percentage.")
    ] = None


class InPlaceUpdate(RollingUpdate):
    orchestration_type: Annotated[str, Meta(description="Auto or Manual.")] = ""


class Strategy(Model):
    """By default a rolling update, with a surge of 1 and none unavailable."""

    type: Annotated[str, Meta(description="RollingUpdate, Recreate or InPlaceUpdate.")] = ""
    rolling_update: RollingUpdate | None = None
    in_place_update: InPlaceUpdate | None = None


class Rollback(Model):
    """Go back to an earlier template. It is cleared once done."""

    revision: Annotated[int, Meta(description="0 means the previous one.")] = 0


class MachineDeploymentSpec(PoolSpec):
    template: MachineTemplate
    strategy: Strategy = Strategy()
    paused: Annotated[bool, Meta(description="Scale, but roll nothing.")] = False
    rollback_to: Rollback | None = None
    revision_history_limit: Annotated[
        int | None, Meta(description="How many empty old sets to keep. All, if absent.")
    ] = None
    progress_deadline_seconds: Annotated[
        int | None, Meta(description="When to report a rollout as stuck. Never, if absent.")
    ] = None


class DeploymentCondition(Condition):
    last_update_time: datetime | None = None


class MachineDeploymentStatus(PoolStatus):
    updated_replicas: int = 0
    unavailable_replicas: int = 0
    collision_count: int = 0
    conditions: tuple[DeploymentCondition, ...] = ()


class MachineDeployment(Object):
    """A pool of machines that is rolled to each new template."""

    resource: ClassVar = Resource(
        API_VERSION, "MachineDeployment", "machinedeployments", namespaced=True
    )
    spec: MachineDeploymentSpec = MachineDeploymentSpec(template=MachineTemplate())
    status: MachineDeploymentStatus = MachineDeploymentStatus()
