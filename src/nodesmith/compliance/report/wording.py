"""The phrases that the formats share. No I/O."""

from collections.abc import Sequence

from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.report.model import Change, CheckReport, ScanReport
from nodesmith.runtime.conditions import MAX_LISTED, counted


def some(names: Sequence[str], count: int, limit: int = MAX_LISTED) -> str:
    """Name up to `limit` of `count` nodes."""
    if not (shown := names[:limit]):
        return counted(count, "node")
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def where(check: CheckReport, limit: int = MAX_LISTED) -> list[str]:
    """Return a line for each status that nodes gave. Those that pass are only counted."""
    return [
        f"{group.status} on "
        + some(group.names if group.status != CheckStatus.PASS else (), group.count, limit)
        for group in check.nodes
    ]


def explanation(check: CheckReport) -> str:
    return "\n".join([check.title or check.rule, *where(check), *check.warnings])


def coverage(scan: ScanReport, limit: int = MAX_LISTED) -> str:
    if (covered := scan.coverage) is None:
        return ""
    text = f"{covered.scanned:,} of {counted(covered.scanned + covered.skipped, 'node')} scanned"
    if covered.skipped:
        text += f"; skipped: {some(covered.skipped_names, covered.skipped, limit)}"
    return text


def totals(scan: ScanReport) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in scan.summary.items() if count)


def transition(change: Change, limit: int = MAX_LISTED) -> str:
    parts = [" → ".join(filter(None, (change.before, change.after)))]
    for verb, names in (("now", change.newly_failing), ("no longer", change.no_longer_failing)):
        if names:
            parts.append(f"{verb} fails on {some(names, len(names), limit)}")
    return "; ".join(parts)


def caveats(scan: ScanReport) -> list[str]:
    """Return what a reader must know before trusting the checks."""
    found = []
    if not scan.finished:
        state = (
            "is due to run again" if scan.phase == "DONE" else f"is {scan.phase or 'not started'}"
        )
        found.append(f"The scan {state}, so it has no result yet.")
    stale = sum(check.stale for check in scan.checks)
    if scan.results_run not in (None, scan.run):
        found.append(f"The checks are from run {scan.results_run}, not from run {scan.run}.")
    elif stale:
        found.append(f"This run did not evaluate {counted(stale, 'check')} of an earlier one.")
    return [*found, *scan.warnings]
