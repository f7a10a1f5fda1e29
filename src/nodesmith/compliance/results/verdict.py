"""What one scanner's outcome amounts to. No I/O."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.api.scan import Result
from nodesmith.compliance.results.findings import (
    NOTHING_FAILED,
    SOMETHING_FAILED,
    Findings,
    Outcome,
)

_STATUSES = {
    "pass": CheckStatus.PASS,
    "fixed": CheckStatus.PASS,
    "fail": CheckStatus.FAIL,
    "notchecked": CheckStatus.MANUAL,
    "informational": CheckStatus.INFO,
    "notapplicable": CheckStatus.NOT_APPLICABLE,
    "notselected": None,
}


class Verdict(NamedTuple):
    result: Result
    reason: str = ""

    @property
    def annotations(self) -> dict[str, str]:
        return {marks.SCAN_RESULT: self.result.value, marks.SCAN_ERROR: self.reason}


def status_of(word: str, *, is_manual: bool = False) -> CheckStatus | None:
    """Return the status for XCCDF's word, or None for a rule that has no result."""
    status = _STATUSES.get(word, CheckStatus.ERROR)
    return CheckStatus.MANUAL if status and is_manual else status


def verdict(outcome: Outcome, statuses: Iterable[CheckStatus]) -> Verdict:
    """Judge one node, or the platform, whose rules came out as `statuses`."""
    if outcome.exit_code not in (NOTHING_FAILED, SOMETHING_FAILED):
        return Verdict(
            Result.ERROR, outcome.error or f"The scanner ended with {outcome.exit_code}."
        )
    if outcome.findings is None:
        return Verdict(Result.ERROR, outcome.error or "The scanner left no results.")
    if outcome.exit_code == SOMETHING_FAILED:
        return Verdict(Result.NON_COMPLIANT)
    if CheckStatus.PASS in statuses:
        return Verdict(Result.COMPLIANT)
    # The scanner also exits with 0 when it has evaluated nothing.
    return Verdict(Result.NOT_APPLICABLE, f"No rule passed or failed. {_cause(outcome.findings)}")


def _cause(findings: Findings) -> str:
    messages = Counter(found.message for found in findings.rules.values() if found.message)
    if messages:
        return messages.most_common(1)[0][0]
    return "The content may be for another platform, or its rules may all be manual."
