"""RUNNING: rounds of scanners, each after the first only for the nodes that timed out. No I/O.

A retry stays within the run, whose index names the folder of its raw reports and marks its results.
So what the other nodes have delivered stays, and nobody sees a result that is not final.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace as changed

from msgspec.structs import replace

from nodesmith.compliance import marks
from nodesmith.compliance.api.scan import Phase, Result
from nodesmith.compliance.scans import roster, storage
from nodesmith.compliance.scans.cleanup import deletable
from nodesmith.compliance.scans.coverage import shortfall, with_storage_cause
from nodesmith.compliance.scans.launching import missing_parts
from nodesmith.compliance.scans.plan import Notice, Plan, earliest
from nodesmith.compliance.scans.progress import End, ended, failed, held_up, in_phase
from nodesmith.compliance.scans.situation import Situation
from nodesmith.compliance.scans.targets import State, Target, assess, record_of
from nodesmith.kube.meta import Json
from nodesmith.runtime.conditions import MAX_LISTED, name_some

TIMEOUT_MESSAGE = "Timeout while waiting for the scan pod to be finished."
# If so many pods fail and none reports, the fault is not the nodes', and the rest are spared.
HOPELESS = 10

_UNAVAILABLE = "RawStorageUnavailable"
_UNDER_WAY = (State.QUEUED, State.BUSY, State.RETRYING)


def running(situation: Situation) -> Plan:
    targets = assess(situation, roster.targets_of(situation))
    count = Counter(target.state for target in targets)
    if not targets or (count[State.QUEUED] and missing_parts(situation)):
        return Plan(status=in_phase(situation, Phase.LAUNCHING))
    if records := [record_of(situation, target) for target in targets if target.needs_record]:
        return Plan(config_maps=records, queued=_named(targets, State.QUEUED))
    if count[State.FAILED] >= HOPELESS and not count[State.REPORTED]:
        first = next(target for target in targets if target.state is State.FAILED)
        return failed(situation, first.cause, warnings=_shortfall(situation, targets))
    if any(count[state] for state in _UNDER_WAY):
        return _go_on(situation, targets)
    if count[State.TIMED_OUT]:
        # After a failure the result is ERROR, whatever a retry would bring.
        may_retry = situation.scan.status.remaining_retries > 0 and not count[State.FAILED]
        return _after_timeout(situation, targets, may_retry=may_retry)
    return Plan(
        patch=_timeout_patch(situation, None), status=in_phase(situation, Phase.AGGREGATING)
    )


def _go_on(situation: Situation, targets: Sequence[Target]) -> Plan:
    # The pod goes first: without its result it would count as one of this round.
    spent = [each.pod or each.result for each in targets if each.state is State.RETRYING]
    stuck = next((each.cause for each in targets if each.state is State.BUSY and each.cause), "")
    plan = _mind_storage(situation, Plan(status=in_phase(situation, Phase.RUNNING, stuck)))
    if plan.status and plan.status.phase == Phase.DONE:
        return plan
    return changed(
        plan,
        delete=deletable(filter(None, spent)),
        queued=_named(targets, State.QUEUED),
        wake=earliest(plan.wake, *(target.due for target in targets)),
    )


def _mind_storage(situation: Situation, otherwise: Plan) -> Plan:
    """Scanners wait only so long to upload, and then report with a warning."""
    unusable, since = storage.why_unusable(situation), storage.expected_since(situation)
    settled = since + min(storage.SETTLING, situation.settings.phase_timeout)
    if not unusable:
        return otherwise
    if situation.now < settled:
        return changed(otherwise, wake=settled)
    if storage.is_bound(situation):
        # A server may come back, and it is not known since when it has been down.
        notice = Notice(_UNAVAILABLE, unusable)
        return Plan(status=in_phase(situation, Phase.RUNNING, unusable), notices=[notice])
    return held_up(situation, unusable, since, _UNAVAILABLE)


def _after_timeout(situation: Situation, targets: Sequence[Target], *, may_retry: bool) -> Plan:
    scan, late = situation.scan, _named(targets, State.TIMED_OUT)
    if may_retry:
        status = in_phase(situation, Phase.RUNNING)
        text = f"Retrying scan {scan.name} due to timeout on {name_some(late)}"
        plan = Plan(
            status=replace(status, remaining_retries=status.remaining_retries - 1),
            notices=[Notice("Retrying", text)],
        )
    else:
        warnings = _shortfall(situation, targets)
        plan = ended(situation, Result.ERROR, TIMEOUT_MESSAGE, end=End.TIMEOUT, warnings=warnings)
    return changed(plan, patch=_timeout_patch(situation, ",".join(late[:MAX_LISTED])))


def _shortfall(situation: Situation, targets: Sequence[Target]) -> str:
    missed = {each.name: each.cause for each in targets if each.state is not State.REPORTED}
    return with_storage_cause(situation, shortfall(situation, len(targets), missed))


def _named(targets: Sequence[Target], state: State) -> list[str]:
    return [target.name for target in targets if target.state is state]


def _timeout_patch(situation: Situation, value: str | None) -> Json:
    if situation.scan.metadata.annotations.get(marks.TIMEOUT) == value:
        return {}
    return {"metadata": {"annotations": {marks.TIMEOUT: value}}}
