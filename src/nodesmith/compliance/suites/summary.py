"""A suite's status, from those of its scans."""

from msgspec.structs import asdict

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceScan, ComplianceSuite
from nodesmith.compliance.api.scan import Phase, Result
from nodesmith.compliance.api.suite import SuiteScanStatus, SuiteStatus
from nodesmith.compliance.suites.suite import SuiteDecision
from nodesmith.kube.meta import Condition
from nodesmith.runtime.conditions import MAX_MESSAGE, condition, name_some, shorten

READY = "Ready"
PROCESSING = "Processing"
INVALID = "Invalid"

_WAITING = (Phase.PENDING, Result.NOT_AVAILABLE)
_FAILED = (Phase.DONE, Result.ERROR)


def summarise(suite: ComplianceSuite, decision: SuiteDecision) -> SuiteStatus:
    """Its conditions have no times yet."""
    names = list(dict.fromkeys(entry.name for entry in suite.spec.scans))
    standings = {
        name: _FAILED if name in decision.refused else _standing(decision.scans.get(name))
        for name in names
    }
    phases = {phase for phase, _ in standings.values()}
    results = {result for _, result in standings.values()}
    phase = next((each for each in Phase if each in phases), Phase.DONE)
    result = next((each for each in Result if each in results), Result.NOT_APPLICABLE)
    problem = "; ".join(decision.refused.values())
    if decision.invalid:
        (phase, result), problem = _FAILED, f"Suite was invalid: {decision.invalid}"
    culprits = [name for name, (_, found) in standings.items() if found is result]
    return SuiteStatus(
        phase=phase,
        result=result,
        error_message=shorten(problem or _explanation(result, culprits), MAX_MESSAGE),
        scan_statuses=tuple(
            SuiteScanStatus(name=name, **asdict(decision.scans[name].status))
            for name in names
            if name in decision.scans
        ),
        conditions=_conditions(phase, result, problem),
    )


def _standing(scan: ComplianceScan | None) -> tuple[Phase, Result]:
    if scan is None or scan.status.phase not in tuple(Phase):
        return _WAITING
    status = scan.status
    # A result that is about to be replaced is none, as between the retries of a time-out.
    if status.phase == Phase.DONE and marks.RESCAN in scan.metadata.annotations:
        return _WAITING
    result = Result(status.result) if status.result in tuple(Result) else Result.NOT_AVAILABLE
    return Phase(status.phase), result


def _explanation(result: Result, scans: list[str]) -> str:
    named = name_some(scans)
    match result:
        case Result.ERROR:
            return f"see the errormsg of {named}"
        case Result.INCONSISTENT:
            return f"the nodes of {named} disagree: see the checks labelled {marks.INCONSISTENT}"
        case Result.NOT_APPLICABLE:
            return f"no rule or node applies in {named}" if scans else "it has no scans"
    return ""


def _conditions(phase: Phase, result: Result, problem: str) -> tuple[Condition, ...]:
    if problem:
        return (condition(READY, False, INVALID, problem),)
    if phase is Phase.DONE:
        return (
            condition(READY, True, "Done", f"the result is {result}"),
            condition(PROCESSING, False, "NotRunning", "all scans are done"),
        )
    if phase in (Phase.PENDING, Phase.LAUNCHING):
        return (condition(READY, False, "Pending", "not all scans have started"),)
    return (
        condition(READY, False, "Processing", "there is no result yet"),
        condition(PROCESSING, True, "Running", "scans are running"),
    )
