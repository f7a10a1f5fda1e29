"""Action: one change that the optimizer proposes, with its approval and its outcome."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from nodesmith.kube.meta import Json, Model, Object, Resource

# From the least cautious to the most.
Mode = Literal["Automatic", "Manual", "Recommend", "Disabled"]
ActionType = Literal["Resize", "Scale", "Move", "RemoveNode", "AddNode"]


class Phase(StrEnum):
    RECOMMENDED = "Recommended"
    AWAITING_APPROVAL = "AwaitingApproval"
    QUEUED = "Queued"
    RUNNING = "Running"
    REVERTING = "Reverting"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Target(Model):
    """A workload, a pod, a node or a pool of machines."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str
    uid: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {f'{self.namespace}/' if self.namespace else ''}{self.name}"


class Saving(Model):
    """What the change should free, over all replicas. A cost is negative."""

    cpu_millis: int = 0
    memory_bytes: int = 0
    nodes: int = 0


class Size(Model):
    """The `cpu` and `memory` of one container, as quantities."""

    requests: Mapping[str, str] = {}
    limits: Mapping[str, str] = {}


class ContainerResize(Model):
    name: str
    before: Size
    after: Annotated[Size, Meta(description="Whole, with the values that stay.")]


class Replicas(Model):
    """Of a workload or a pool."""

    before: int
    after: int


class Move(Model):
    """A pod, and a node that has room for it."""

    namespace: str
    pod: str
    to: str


class ActionSpec(Model):
    """Once it is approved or running, nodesmith never changes it."""

    type: ActionType
    target: Target
    mode: Annotated[Mode, Meta(description="What its policy allowed when it was proposed.")]
    approved: Annotated[bool, Meta(description="Set this to run a Manual action.")] = False
    policy: Annotated[str, Meta(description="What decided the mode.")] = ""
    reason: str
    evidence: Annotated[tuple[str, ...], Meta(description="The figures behind it.")] = ()
    saving: Saving = Saving()
    containers: Annotated[tuple[ContainerResize, ...], Meta(description="For Resize.")] = ()
    replicas: Annotated[Replicas | None, Meta(description="For Scale and AddNode.")] = None
    moves: Annotated[
        tuple[Move, ...], Meta(description="For Move, and the first 100 of a RemoveNode.")
    ] = ()


class Journal(Model):
    """What has been done so far, so that another process can finish or undo it."""

    version: Literal[1]
    step: str = ""
    since: Annotated[datetime | None, Meta(description="When the step began.")] = None
    notes: Json = {}


class ActionStatus(Model):
    phase: Annotated[str, Meta(description=f"One of {', '.join(Phase)}.")] = ""
    message: Annotated[str, Meta(description="What it waits for, or how it ended.")] = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    journal: Journal | None = None


class Action(Object):
    """A change that the optimizer proposes. It counts only in the optimizer's own namespace."""

    resource: ClassVar = Resource("nodesmith.dev/v1alpha1", "Action", "actions", namespaced=True)
    spec: ActionSpec
    status: ActionStatus = ActionStatus()
