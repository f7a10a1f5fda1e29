"""Whether a report lets a pipeline pass. No I/O."""

from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.api.scan import Result
from nodesmith.compliance.report.model import Report, ScanReport
from nodesmith.compliance.report.severity import rank
from nodesmith.runtime.conditions import counted


def fault(scan: ScanReport) -> str:
    """Say why a scan's checks cannot be taken for the whole truth. Empty if they can."""
    if not scan.finished:
        return "has not finished"
    if scan.result in (Result.ERROR, Result.NOT_AVAILABLE):
        return f"ended with {scan.result}" + (f": {scan.error}" if scan.error else "")
    if scan.result != Result.NOT_APPLICABLE and not scan.checks:
        return f"is {scan.result}, but its check results are gone"
    return ""


def objections(report: Report, severity: str) -> list[str]:
    """Return the reasons to fail at that severity."""
    found = [f"{report.kind} {report.name} is invalid: {report.error}"] if report.error else []
    for scan in report.scans:
        failures = sum(
            check.failing and rank(check.severity) >= rank(severity) for check in scan.checks
        )
        if reason := fault(scan):
            found.append(f"scan {scan.name} {reason}")
        elif failures:
            found.append(
                f"scan {scan.name} has {counted(failures, 'failing check')} "
                f"of severity {severity} or above"
            )
    if not found and not any(map(_has_verdicts, report.scans)):
        found.append("nothing was checked: no rule passed or failed")
    return found


def _has_verdicts(scan: ScanReport) -> bool:
    verdicts = (CheckStatus.PASS, CheckStatus.FAIL, CheckStatus.INCONSISTENT)
    return any(check.status in verdicts and not check.stale for check in scan.checks)
