"""Many nodes' findings, added up one node at a time so that none has to be kept. No I/O."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.api.scan import Result
from nodesmith.compliance.results.findings import UNSCHEDULABLE, Findings
from nodesmith.compliance.results.verdict import Verdict, status_of, verdict
from nodesmith.compliance.results.wire import from_config_map
from nodesmith.errors import InputError
from nodesmith.kube.core import ConfigMap
from nodesmith.runtime.conditions import shorten

# For each rule.
MAX_MESSAGES = 5
MAX_MESSAGE = 1024


@dataclass(slots=True)
class RuleTally:
    nodes: defaultdict[CheckStatus, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The nodes that gave each of the first few messages, and those that gave any other.
    messages: dict[str, list[str]] = field(default_factory=dict)
    unquoted: list[str] = field(default_factory=list)

    def add(self, node: str, status: CheckStatus, message: str) -> None:
        self.nodes[status].append(node)
        if message := shorten(message, MAX_MESSAGE):
            if message in self.messages or len(self.messages) < MAX_MESSAGES:
                self.messages.setdefault(message, []).append(node)
            else:
                self.unquoted.append(node)


class Tally:
    """A platform scan counts as one node without a name."""

    def __init__(self, is_manual: Callable[[str], bool] = lambda rule: False) -> None:
        self._is_manual = is_manual
        self.rules: defaultdict[str, RuleTally] = defaultdict(RuleTally)
        self.scanned: list[str] = []
        self.skipped: list[str] = []
        self.errors = 0
        # Each value as the first node had it, and where nodes differ, as another did.
        self.values: dict[str, str] = {}
        self.other_values: dict[str, str] = {}

    @property
    def is_sound(self) -> bool:
        """Whether it may replace earlier results. A lost node may be the one that was failing."""
        return bool(self.scanned) and not self.errors

    def add(self, config_map: ConfigMap) -> Verdict | None:
        """Count one result and judge it. A node that was not scanned gets no verdict."""
        try:
            outcome = from_config_map(config_map)
        except InputError as error:
            self.errors += 1
            return Verdict(Result.ERROR, str(error))
        if outcome.exit_code == UNSCHEDULABLE:
            self.skipped.append(config_map.metadata.annotations.get(marks.RESULT_NODE, ""))
            return None
        statuses = self._count(outcome.node, outcome.findings) if outcome.findings else set()
        judged = verdict(outcome, statuses)
        self.errors += judged.result == Result.ERROR
        return judged

    def _count(self, node: str, findings: Findings) -> set[CheckStatus]:
        self.scanned.append(node)
        for value, text in findings.values.items():
            if self.values.setdefault(value, text) != text:
                self.other_values.setdefault(value, text)
        statuses = set()
        for rule, finding in findings.rules.items():
            if status := status_of(finding.result, is_manual=self._is_manual(rule)):
                self.rules[rule].add(node, status, finding.message)
                statuses.add(status)
        return statuses
