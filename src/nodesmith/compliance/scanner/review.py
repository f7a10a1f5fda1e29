"""From what OpenSCAP reported to what can be believed, with the reasons. No I/O."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from nodesmith.compliance.names import short
from nodesmith.compliance.results.findings import (
    NOTHING_FAILED,
    SOMETHING_FAILED,
    Finding,
    Outcome,
)
from nodesmith.compliance.scanner.doubts import Doubts
from nodesmith.compliance.scanner.report import Report
from nodesmith.compliance.scanner.sight import Blind, Sight
from nodesmith.runtime.conditions import name_some

_NOT_APPLICABLE = "notapplicable"
_FAILURES = ("fail", "error", "unknown")
# Of several reasons, the first here decides.
_GRAVITY = ("error", "notchecked", _NOT_APPLICABLE)
_NAMES_WIDTH = 160


def review(report: Report, sight: Sight) -> Outcome:
    reviewer = _Reviewer(report, sight)
    rules = {rule: reviewer.finding(rule) for rule in report.findings.rules}
    failed = any(finding.result in _FAILURES for finding in rules.values())
    warnings = [*_nothing_applies(list(rules.values())), *reviewer.warnings()]
    return Outcome(
        SOMETHING_FAILED if failed else NOTHING_FAILED,
        findings=replace(report.findings, rules=rules),
        warnings="\n".join(warnings),
    )


class _Reviewer:
    def __init__(self, report: Report, sight: Sight) -> None:
        self._report = report
        self._sight = sight
        self._doubts, self._doubts_of_passes = (
            {key: Doubts(evaluation, doubt) for key, evaluation in report.evaluations.items()}
            for doubt in (sight.doubt, sight.doubt_of_pass)
        )
        self._affected: defaultdict[Blind, list[str]] = defaultdict(list)

    def finding(self, rule: str) -> Finding:
        reported = self._report.findings.rules[rule]
        checks = self._report.checks.get(rule, [])
        if reported.result == _NOT_APPLICABLE and not checks:
            return self._inapplicable(rule)
        judges = self._doubts_of_passes if reported.result == "pass" else self._doubts
        doubts = {
            blind
            for evaluation, definition in checks
            for key, judge in judges.items()
            # A reference that names no evaluation may mean any.
            if key == evaluation or evaluation not in judges
            for blind in judge.about(definition)
        }
        if doubts:
            return self._doubted(rule, doubts)
        if reported.result == _NOT_APPLICABLE:
            return Finding(_NOT_APPLICABLE, f"Its check does not apply: {self._sight.subject}.")
        # For the other results, its messages only repeat the word.
        return reported if reported.result in ("error", "unknown") else Finding(reported.result)

    def warnings(self) -> list[str]:
        return [
            f"{_count(rules)} not evaluated: {blind.reason} "
            f"({name_some([short(rule) for rule in rules], _NAMES_WIDTH)})."
            for blind, rules in sorted(self._affected.items())
        ]

    def _inapplicable(self, rule: str) -> Finding:
        """A platform that was ruled out by a blind probe may well hold."""
        levels = self._report.requirements.get(rule, ())
        unmet = [level for level in levels if self._report.applicable.isdisjoint(level)]
        doubts = [self._platform_doubts(level) for level in unmet]
        if unmet and all(doubts):
            return self._doubted(rule, set().union(*doubts))
        wanted = next((level for level, doubt in zip(unmet, doubts, strict=True) if not doubt), ())
        names = name_some([name.lstrip("#") for name in wanted], 2 * _NAMES_WIDTH)
        place = f"the platform {names}" if names else "another platform"
        return Finding(_NOT_APPLICABLE, f"The content asks for {place}, and {self._sight.subject}.")

    def _platform_doubts(self, platforms: Collection[str]) -> set[Blind]:
        return {
            blind
            for platform in platforms
            for definition in self._report.platform_checks.get(platform, ())
            for judge in self._doubts.values()
            for blind in judge.about(definition)
            if blind.result != _NOT_APPLICABLE
        }

    def _doubted(self, rule: str, doubts: Collection[Blind]) -> Finding:
        blind = min(doubts, key=lambda blind: (_GRAVITY.index(blind.result), blind.reason))
        self._affected[blind].append(rule)
        return Finding(blind.result, f"Not evaluated: {blind.reason}.")


def _count(rules: Collection[str]) -> str:
    return "1 rule was" if len(rules) == 1 else f"{len(rules)} rules were"


def _nothing_applies(findings: list[Finding]) -> list[str]:
    if not findings:
        return ["The profile selects no rule."]
    if any(finding.result != _NOT_APPLICABLE for finding in findings):
        return []
    messages = [finding.message for finding in findings]
    return [f"No rule applies. {max(sorted(set(messages)), key=messages.count)}"]
