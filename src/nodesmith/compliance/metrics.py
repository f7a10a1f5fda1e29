"""The Compliance Operator's series, under its names."""

from contextlib import suppress

from prometheus_client import Counter, Gauge

from nodesmith.compliance.api.scan import Result, ScanStatus

PREFIX = "compliance_operator_compliance_"
SUITE_STATE = f"{PREFIX}state"

_SCAN_PHASES = Counter(
    f"{PREFIX}scan_status_total", "Phases that a scan has entered.", ["name", "phase", "result"]
)
_SCAN_ERRORS = Counter(
    f"{PREFIX}scan_error_total", "Phases that a scan has entered with an errormsg.", ["name"]
)
_REMEDIATIONS = Counter(
    f"{PREFIX}remediation_status_total", "States that a remediation has entered.", ["name", "state"]
)
_SUITES = Gauge(
    SUITE_STATE,
    "A suite's result: 0 COMPLIANT, 1 NON-COMPLIANT, 2 INCONSISTENT, 3 ERROR.",
    ["name"],
)
_SUITE_STATES: dict[str, int] = {
    Result.COMPLIANT: 0,
    Result.NON_COMPLIANT: 1,
    Result.INCONSISTENT: 2,
    Result.ERROR: 3,
}


def count_scan(name: str, status: ScanStatus) -> None:
    _SCAN_PHASES.labels(name, status.phase, status.result).inc()
    if status.error_message:
        _SCAN_ERRORS.labels(name).inc()


def count_remediation(name: str, state: str) -> None:
    _REMEDIATIONS.labels(name, state).inc()


def set_suite_result(name: str, result: str) -> None:
    """While a suite runs its last result stays, so that a rescan does not silence an alert."""
    if result in _SUITE_STATES:
        _SUITES.labels(name).set(_SUITE_STATES[result])
    elif result == Result.NOT_APPLICABLE:
        forget_suite(name)


def forget_suite(name: str) -> None:
    with suppress(KeyError):
        _SUITES.remove(name)
