"""The next step of a scan. No I/O.

    PENDING ─▶ LAUNCHING ─▶ RUNNING ─▶ AGGREGATING ─▶ DONE ─(rescan)─▶ PENDING

Every step is derived from what is in the API, so the operator may be killed after any write. Every
wait has a deadline, unless the scan's `timeout` is 0 and its scanner is alive.
"""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from nodesmith.compliance import marks
from nodesmith.compliance.api.scan import ComplianceScan, Phase
from nodesmith.compliance.scans import cleanup
from nodesmith.compliance.scans.aggregating import aggregating
from nodesmith.compliance.scans.launching import clearing, launching, pending
from nodesmith.compliance.scans.plan import Notice, Plan
from nodesmith.compliance.scans.progress import begun, failed, held_up
from nodesmith.compliance.scans.running import running
from nodesmith.compliance.scans.situation import Situation
from nodesmith.compliance.scans.validation import defaults_patch, flaw_of
from nodesmith.runtime.ownership import finalizer_patch

_STEPS: Mapping[str, Callable[[Situation], Plan]] = {
    Phase.PENDING: pending,
    Phase.LAUNCHING: launching,
    Phase.RUNNING: running,
    Phase.AGGREGATING: aggregating,
}
_OF_THE_LAST_RUN = (marks.RESCAN, marks.TIMEOUT, marks.CHECK_COUNT)
# A lost race or a restarting API server is over sooner, and is not worth a status.
_NOTICEABLE = timedelta(seconds=5)


def is_under_way(scan: ComplianceScan) -> bool:
    return scan.status.phase in _STEPS and not scan.metadata.deletion_timestamp


def decide(situation: Situation) -> Plan:
    return cleanup.with_pods_tidied(situation, _step(situation))


def after_failure(situation: Situation, error: str, since: datetime) -> Plan:
    """Decide about a run whose plans have all failed `since` some time."""
    if situation.now < since + min(_NOTICEABLE, situation.settings.phase_timeout):
        return Plan()
    return held_up(situation, error, since)


def _step(situation: Situation) -> Plan:
    scan, phase = situation.scan, situation.scan.status.phase
    if scan.metadata.deletion_timestamp:
        return cleanup.on_deletion(situation)
    if phase not in ("", *Phase):
        return Plan()
    finalizer = finalizer_patch(scan, marks.SCAN_FINALIZER, present=True)
    if not phase or (phase == Phase.DONE and marks.RESCAN in scan.metadata.annotations):
        # The status comes first: it is what tells that the annotation has been acted on.
        return Plan(patch=finalizer, status=begun(situation))
    if finalizer:
        return Plan(patch=finalizer)
    return cleanup.after_run(situation) if phase == Phase.DONE else _advance(situation)


def _advance(situation: Situation) -> Plan:
    scan = situation.scan
    patch = defaults_patch(scan.spec)
    stale = [key for key in _OF_THE_LAST_RUN if key in scan.metadata.annotations]
    if stale and scan.status.phase == Phase.PENDING:
        patch["metadata"] = {"annotations": dict.fromkeys(stale)}
    if patch:
        return Plan(patch=patch)
    if flaw := flaw_of(scan):
        return failed(situation, flaw.message, Notice(flaw.reason, flaw.message))
    if scan.status.phase != Phase.PENDING and (leftovers := situation.leftovers()):
        return clearing(situation, leftovers)
    return _STEPS[scan.status.phase](situation)
