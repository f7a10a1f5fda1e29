"""Whether an OVAL definition's result would stand if the blind probes could see. No I/O.

The criteria are evaluated again in three-valued logic. So a rule that fails on a file that was
really read still fails, whatever a probe that did not run might have added.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nodesmith.compliance.scanner.report import Criteria, Criterion, Evaluation, Extension, Probe
from nodesmith.compliance.scanner.sight import Blind


class _Truth(NamedTuple):
    # None is unknown.
    value: bool | None
    # Why it is unknown.
    doubts: frozenset[Blind] = frozenset()


class Doubts:
    def __init__(self, evaluation: Evaluation, doubt: Callable[[Probe], Blind | None]) -> None:
        self._evaluation = evaluation
        self._doubt = doubt
        self._known: dict[str, _Truth | None] = {}

    def about(self, definition: str) -> frozenset[Blind]:
        """Return the blind spots on which its result depends."""
        truth = self._definition(definition)
        return truth.doubts if truth else frozenset()

    def _definition(self, key: str) -> _Truth | None:
        if key not in self._known:
            # Ends a cycle.
            self._known[key] = _Truth(None)
            truths = {self._node(each) for each in self._evaluation.definitions.get(key, ())}
            self._known[key] = (
                truths.pop() if len(truths) == 1 else _unknown([each for each in truths if each])
            )
        return self._known[key]

    def _node(self, node: Criteria | Criterion | Extension) -> _Truth | None:
        """None is OVAL's "not applicable", which every operator passes over."""
        match node:
            case Criterion():
                truth = self._test(node)
            case Extension():
                truth = self._definition(node.definition)
            case Criteria():
                parts = [truth for part in node.parts if (truth := self._node(part))]
                truth = _combine(node.operator, parts) if parts else None
        if node.negate and truth and truth.value is not None:
            return _Truth(not truth.value)
        return truth

    def _test(self, criterion: Criterion) -> _Truth | None:
        probes = self._evaluation.probes_behind(criterion.test)
        if doubts := frozenset(filter(None, map(self._doubt, probes))):
            return _Truth(None, doubts)
        if criterion.result == "not applicable":
            return None
        return _Truth({"true": True, "false": False}.get(criterion.result))


def _combine(operator: str, parts: Sequence[_Truth]) -> _Truth:
    values = [part.value for part in parts]
    trues = values.count(True)
    if (operator == "AND" and False in values) or (operator == "ONE" and trues > 1):
        return _Truth(False)
    if operator == "OR" and trues:
        return _Truth(True)
    if None in values:
        return _unknown(parts)
    return _Truth(operator == "AND" or trues % 2 == 1)


def _unknown(parts: Sequence[_Truth]) -> _Truth:
    return _Truth(None, frozenset().union(*(part.doubts for part in parts)))
