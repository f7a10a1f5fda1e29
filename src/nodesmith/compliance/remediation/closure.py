"""When a change to a pool has to wait, because its nodes may not be rebooted. No I/O.

The Machine Config Operator asks for no permit, so the start of its rollout is all that we decide.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from nodesmith.compliance.api import ComplianceRemediation
from nodesmith.compliance.api.results import ApplicationState, RemediationStatus
from nodesmith.compliance.marks import IN_FORCE
from nodesmith.compliance.remediation.pools import pools_taking
from nodesmith.disruption.census import Census
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Labels
from nodesmith.kube.view import View
from nodesmith.runtime.conditions import MAX_MESSAGE, shorten

EVENT_REASON = "DisruptionNotAllowed"
IN_FORCE_STATES = (ApplicationState.APPLIED, ApplicationState.OUTDATED)

# Nothing announces that a policy can be read again.
_DOUBT_DELAY = timedelta(seconds=10)


@dataclass(frozen=True, slots=True)
class Closure:
    reason: str
    # When to look again, unless only an edit can end it.
    again_in: timedelta | None = None


def closure_for(view: View, census: Census, labels: Labels, at: datetime) -> Closure | None:
    """Say what forbids rebooting any node that a MachineConfig with these labels reaches.

    A budget that is merely used up does not: the first fix's rollout would hold back the second.
    """
    if census.doubt:
        return Closure(census.doubt, _DOUBT_DELAY)
    for name, group in census.groups.items():
        if not (group.policy.spec.disruption and (reason := group.closure(at))):
            continue
        pools = pools_taking(view, labels)
        nodes = (node for node in view.list(Node) if name in census.member(node.name).budgets)
        if any(pool.selects(node) for node in nodes for pool in pools):
            opening = group.opening(at)
            return Closure(reason, opening.until - at if opening.until else None)
    return None


def held_status(remediation: ComplianceRemediation, reason: str) -> RemediationStatus:
    apply, state = remediation.spec.apply, remediation.status.application_state
    # A fix that is in force says so until it has gone. Without a record, nothing else does.
    if state not in IN_FORCE_STATES or (apply and IN_FORCE in remediation.metadata.annotations):
        state = ApplicationState.PENDING
    message = f"{'applying it' if apply else 'taking it back'} would reboot nodes: {reason}"
    return RemediationStatus(application_state=state, error_message=shorten(message, MAX_MESSAGE))


def is_held(status: RemediationStatus) -> bool:
    """Nothing else gives these states a message."""
    states = (ApplicationState.PENDING, *IN_FORCE_STATES)
    return bool(status.error_message) and status.application_state in states
