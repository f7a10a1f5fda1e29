"""One status from those of many nodes, and how a disagreement is recorded. No I/O."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import CheckStatus
from nodesmith.runtime.conditions import MAX_LISTED

NodesByStatus = Mapping[CheckStatus, Sequence[str]]

MAJORITY = Fraction(3, 5)
# From the status that most needs a person's attention.
BY_URGENCY = (
    CheckStatus.FAIL,
    CheckStatus.INCONSISTENT,
    CheckStatus.ERROR,
    CheckStatus.MANUAL,
    CheckStatus.INFO,
    CheckStatus.PASS,
    CheckStatus.NOT_APPLICABLE,
)

_FIXABLE = frozenset((CheckStatus.PASS, CheckStatus.FAIL, CheckStatus.INFO))


def combined(nodes: NodesByStatus) -> CheckStatus:
    return next(iter(nodes)) if len(nodes) == 1 else CheckStatus.INCONSISTENT


def is_fixable(nodes: NodesByStatus) -> bool:
    """A fix reaches every node, so each must have given a verdict."""
    return _FIXABLE.issuperset(nodes)


def most_common(nodes: NodesByStatus) -> CheckStatus | None:
    total = sum(map(len, nodes.values()))
    return next((status for status in nodes if len(nodes[status]) >= MAJORITY * total), None)


def disagreement(nodes: NodesByStatus) -> dict[str, str]:
    """Return the annotations that say which nodes differ from most. Empty if none does."""
    if len(nodes) <= 1:
        return {}
    common = most_common(nodes)
    # Where the list is cut, the nodes that fail are the ones to keep.
    others = [
        f"{node}:{status}"
        for status in BY_URGENCY
        if status != common
        for node in sorted(nodes.get(status, ()))
    ]
    return {
        marks.INCONSISTENT_SOURCE: ",".join(sorted(others[:MAX_LISTED])),
        marks.INCONSISTENT_COUNT: str(len(others)),
        **({marks.MOST_COMMON_STATUS: common.value} if common else {}),
    }
