"""One machine's part in an in-place update. Its deployment and an outside updater set labels."""

from dataclasses import dataclass
from enum import StrEnum

from nodesmith.kube.core import Node
from nodesmith.kube.duration import format_duration
from nodesmith.machines import names
from nodesmith.machines.api import Machine
from nodesmith.machines.api.machine import OperationState, OperationType, Phase
from nodesmith.machines.lifecycle import Clock, Move, Stay
from nodesmith.machines.limits import Limits

CONDITION = "InPlaceUpdate"
PHASES = (Phase.UPDATING, Phase.UPDATED, Phase.UPDATE_FAILED)


class Stage(StrEnum):
    """The reasons of the Node's condition, which the updater reads."""

    CANDIDATE = "CandidateForUpdate"
    SELECTED = "SelectedForUpdate"
    READY = "ReadyForUpdate"
    SUCCESSFUL = "UpdateSuccessful"
    FAILED = "UpdateFailed"


MESSAGES = {
    Stage.CANDIDATE: "The node is waiting for its turn to be updated in place.",
    Stage.SELECTED: "The node is being drained, to be updated in place.",
    Stage.READY: "The node is drained, and may be updated.",
    Stage.SUCCESSFUL: "The node was updated in place.",
    Stage.FAILED: "The update failed. The Machine's lastOperation says why.",
}


@dataclass(frozen=True, slots=True)
class Turn:
    # None outside an update. At SELECTED the node is to be drained.
    stage: Stage | None
    verdict: Move | Stay = Stay()  # noqa: RUF009

    @property
    def holds_node(self) -> bool:
        return self.stage not in (None, Stage.CANDIDATE)


def update_turn(machine: Machine, node: Node | None, limits: Limits, clock: Clock) -> Turn:
    labels = node.metadata.labels if node else {}
    if node is None or names.SELECTED_FOR_UPDATE not in labels:
        stage = Stage.CANDIDATE if names.CANDIDATE_FOR_UPDATE in labels else None
        was_draining = machine.status.last_operation.type == OperationType.DRAIN
        if machine.phase not in PHASES and not (machine.phase == Phase.RUNNING and was_draining):
            return Turn(stage)
        # The health check takes it from here, if the node is not well.
        return Turn(stage, moved(Phase.RUNNING, "The in-place update is over."))
    if machine.phase not in PHASES:
        is_up = machine.phase in (Phase.RUNNING, Phase.UNKNOWN)
        return Turn(Stage.SELECTED if is_up else Stage.CANDIDATE)
    result = labels.get(names.UPDATE_RESULT)
    if result == "successful" or machine.phase == Phase.UPDATED:
        return Turn(Stage.SUCCESSFUL, moved(Phase.UPDATED, MESSAGES[Stage.SUCCESSFUL]))
    if result == "failed":
        cause = node.metadata.annotations.get(names.UPDATE_FAILED_REASON, "no reason was given")
        return Turn(Stage.FAILED, moved(Phase.UPDATE_FAILED, f"The updater failed: {cause}"))
    if machine.phase == Phase.UPDATE_FAILED:
        return Turn(Stage.FAILED)
    allowed = limits.in_place_update
    deadline = clock.deadline(machine.status.current_status.last_update_time, allowed)
    if clock.now < deadline:
        return Turn(Stage.READY, Stay(deadline))
    text = f"No updater set {names.UPDATE_RESULT} within {format_duration(allowed)}."
    return Turn(Stage.FAILED, moved(Phase.UPDATE_FAILED, text))


def moved(phase: Phase, description: str) -> Move:
    state = {
        Phase.UPDATING: OperationState.PROCESSING,
        Phase.UPDATE_FAILED: OperationState.FAILED,
    }.get(phase, OperationState.SUCCESSFUL)
    return Move(phase, OperationType.UPDATE, state, description)
