"""What differs between two runs. No I/O."""

from typing import get_args

from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.report.model import Change, ChangeKind
from nodesmith.compliance.report.severity import rank
from nodesmith.compliance.results.history import Entry, Nodes, Record

FAILING = (CheckStatus.FAIL, CheckStatus.ERROR)


def is_failing(status: str, entry: Entry | None) -> bool:
    """Nodes may also disagree because a rule applies to only some. In doubt, one of them fails."""
    if status == CheckStatus.INCONSISTENT:
        return not entry or not entry.nodes or _failing_count(entry) > 0
    return status in FAILING


def changes(before: Record, after: Record) -> tuple[Change, ...]:
    found = [
        _change(rule, before.checks.get(rule), after.checks.get(rule))
        for rule in before.checks.keys() | after.checks.keys()
    ]
    order = get_args(ChangeKind)
    return tuple(
        sorted(
            filter(None, found),
            key=lambda change: (order.index(change.kind), -rank(change.severity), change.id),
        )
    )


def _change(rule: str, old: Entry | None, new: Entry | None) -> Change | None:
    latest = new or old
    kind = _kind(old, new)
    if latest is None or kind is None:
        return None
    was, now = _failing_names(old), _failing_names(new)
    if was is None or now is None or new is None:
        was = now = set()
    return Change(
        kind=kind,
        id=rule,
        rule=latest.rule,
        severity=latest.severity,
        before=old.status.value if old else None,
        after=new.status.value if new else None,
        newly_failing=tuple(sorted(now - was)),
        no_longer_failing=tuple(sorted(was - now)),
    )


def _kind(old: Entry | None, new: Entry | None) -> ChangeKind | None:
    if old is None or new is None:
        return "added" if new else "removed"
    failed, fails = is_failing(old.status, old), is_failing(new.status, new)
    if fails and not failed:
        return "regressed"
    # A rule that is no longer evaluated has not been fixed.
    passes = new.status == CheckStatus.PASS or _passing_count(new) > _passing_count(old)
    if failed and not fails and passes:
        return "fixed"
    if old.status != new.status:
        return "changed"
    # A rule that fails everywhere has not changed just because nodes came and went.
    if new.status == CheckStatus.INCONSISTENT and (
        _failing_count(old) != _failing_count(new) or _failing_names(old) != _failing_names(new)
    ):
        return "changed"
    return None


def _passing_count(entry: Entry) -> int:
    return entry.nodes.get(CheckStatus.PASS, Nodes()).count


def _failing_count(entry: Entry) -> int:
    return sum(entry.nodes[status].count for status in FAILING if status in entry.nodes)


def _failing_names(entry: Entry | None) -> set[str] | None:
    """Return None where the history names only some of them."""
    if entry is None:
        return set()
    names = {
        name for status in FAILING if status in entry.nodes for name in entry.nodes[status].names
    }
    return names if len(names) == _failing_count(entry) else None
