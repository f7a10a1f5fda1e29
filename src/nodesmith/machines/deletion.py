"""The steps of a machine's deletion, and when its drain may use force."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from nodesmith.kube.core import Node
from nodesmith.kube.meta import Json
from nodesmith.machines import names
from nodesmith.machines.api import Machine
from nodesmith.machines.api.machine import OperationState, OperationType, Phase
from nodesmith.machines.lifecycle import Move
from nodesmith.machines.nodes import READY
from nodesmith.runtime import conditions

CONDITION = "Terminating"
# A node that has been like this for so long will not end its pods by itself.
_WORKING = {READY: "True", "ReadonlyFilesystem": "False"}
_HOPELESS_AFTER = timedelta(minutes=5)


class Step(StrEnum):
    """Recorded in an annotation. Each can be repeated, and one that is not known means start."""

    FIND_NODE = "FindNode"
    DRAIN = "Drain"
    DELETE_VM = "DeleteVM"
    DELETE_NODE = "DeleteNode"


class Reason(StrEnum):
    UNHEALTHY = "Unhealthy"
    SCALE_DOWN = "ScaleDown"


@dataclass(frozen=True, slots=True)
class Force:
    at: datetime
    reason: str


def step_of(machine: Machine) -> Step | None:
    step = machine.metadata.annotations.get(names.DELETION_STEP)
    # The phase shows that the annotation is ours, and did not come with a copied manifest.
    is_under_way = machine.metadata.deletion_timestamp and machine.phase == Phase.TERMINATING
    return Step(step) if step and is_under_way and step in tuple(Step) else None


def reason_of(machine: Machine) -> Reason:
    recorded = machine.metadata.annotations.get(names.DELETION_REASON)
    was_failed = machine.phase == Phase.TERMINATING and recorded == Reason.UNHEALTHY
    return Reason.UNHEALTHY if was_failed or machine.phase == Phase.FAILED else Reason.SCALE_DOWN


def start_patch(machine: Machine) -> Json:
    # Without a node name, a create may have gone through whose answer we never got.
    first = Step.DRAIN if machine.is_identified else Step.FIND_NODE
    wanted = {names.DELETION_REASON: reason_of(machine), names.DELETION_STEP: first}
    is_recorded = wanted.items() <= machine.metadata.annotations.items()
    return {} if is_recorded else {"metadata": {"annotations": wanted}}


def step_patch(step: Step) -> Json:
    return {"metadata": {"annotations": {names.DELETION_STEP: step}}}


def progress(description: str) -> Move:
    return Move(Phase.TERMINATING, OperationType.DELETE, OperationState.PROCESSING, description)


def is_still_drained(node: Node) -> bool:
    """An uninstall or a person may have opened the node to pods since its drain."""
    return node.spec.unschedulable and bool(conditions.find(node.status.conditions, CONDITION))


def force_of(machine: Machine, node: Node, deadline: datetime) -> Force:
    """Return when patience with the node's pods ends, as things stand, and why."""
    asked = machine.metadata.deletion_timestamp
    if asked and machine.metadata.labels.get(names.FORCE_DELETION_LABEL, "").lower() == "true":
        return Force(asked, f"it has the label {names.FORCE_DELETION_LABEL}")
    options = [Force(deadline, "its drainTimeout is over"), *filter(None, [hopeless(node)])]
    return min(options, key=lambda option: option.at)


def hopeless(node: Node) -> Force | None:
    """Return from when the node cannot be expected to end its pods, if it stays as it is."""
    options = []
    for aspect, working in _WORKING.items():
        found = conditions.find(node.status.conditions, aspect)
        if found and found.status != working and found.last_transition_time:
            reason = f"{aspect} has been {found.status} for five minutes"
            options.append(Force(found.last_transition_time + _HOPELESS_AFTER, reason))
    return min(options, key=lambda option: option.at, default=None)
