"""A report as tables for a terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from nodesmith.compliance.report import wording
from nodesmith.compliance.report.model import CheckReport, Report, ScanReport
from nodesmith.runtime.conditions import shorten

NODES_SHOWN = 10
WARNINGS_SHOWN = 6
WARNING_LENGTH = 400

_STYLES = {
    "bold red": ("FAIL", "ERROR", "NON-COMPLIANT", "regressed"),
    "bold yellow": ("INCONSISTENT", "NOT-AVAILABLE"),
    "green": ("PASS", "COMPLIANT", "fixed"),
    "cyan": ("MANUAL", "INFO"),
}


def render(report: Report, console: Console) -> str:
    """Return the text, in the width and colours of `console`."""
    with console.capture() as capture:
        _print(report, console)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _print(report: Report, console: Console) -> None:
    """Everything is printed as `Text`, in which rich reads no markup."""
    for place, scan in enumerate(report.scans):
        if place:
            console.line()
        for part in _scan(scan):
            console.print(part)
    if report.kind == "ComplianceSuite":
        console.print(Text.assemble(f"\nSuite {report.name}: ", _word(report.result)))
    if report.error:
        console.print(Text(report.error, "red"))


def _scan(scan: ScanReport) -> Iterator[RenderableType]:
    """The verdict comes last, where a long table leaves it on the screen."""
    ended = f", ended {scan.ended_at:%Y-%m-%d %H:%M:%S %Z}" if scan.ended_at else ""
    yield Text.assemble((f"Scan {scan.name}", "bold"), f", run {scan.run}{ended}")
    yield Text(f"Profile {scan.profile}\n" if scan.profile else "", "dim")
    if scan.checks:
        yield _checks(scan)
        yield Text()
    if scan.changes:
        yield Text(f"Changes since run {scan.previous_run}", "bold")
        yield _changes(scan)
        yield Text()
    elif scan.previous_run is not None:
        yield Text(f"No change since run {scan.previous_run}.")
    for caveat in wording.caveats(scan):
        yield Text.assemble(("Warning: ", "yellow"), caveat)
    if coverage := wording.coverage(scan, NODES_SHOWN):
        yield Text(f"Coverage: {coverage}")
    totals = wording.totals(scan)
    yield Text.assemble("Result: ", _word(scan.result), f" ({totals})" if totals else "")
    if scan.error:
        yield Text(scan.error)


def _checks(scan: ScanReport) -> Table:
    table = _table("STATUS", "SEVERITY", "RULE")
    for check in scan.checks:
        table.add_row(_word(check.status), Text(check.severity), _rule(check))
    return table


def _rule(check: CheckReport) -> Text:
    text = Text()
    text.append(check.rule, "bold" if check.failing else "")
    if check.status == "PASS":
        return text
    warnings = [shorten(" ".join(each.split()), WARNING_LENGTH) for each in check.warnings]
    if (hidden := len(warnings) - WARNINGS_SHOWN) > 0:
        warnings[WARNINGS_SHOWN:] = [f"and {hidden:,} more, which -o json shows"]
    is_notable = check.failing or len(check.nodes) > 1
    lines = [
        (check.title, ""),
        *((line, "") for line in wording.where(check, NODES_SHOWN) if is_notable),
        *((warning, "dim") for warning in warnings),
        *((f"Remediation {fix.name}: {fix.state}", "dim") for fix in check.remediations),
    ]
    for line, style in lines:
        if line:
            text.append(f"\n  {line}", style)
    return text


def _changes(scan: ScanReport) -> Table:
    table = _table("CHANGE", "RULE", "STATUS")
    for change in scan.changes:
        transition = wording.transition(change, NODES_SHOWN)
        table.add_row(_word(change.kind), Text(change.rule), Text(transition))
    return table


def _table(first: str, *others: str) -> Table:
    # Folded, since a name that is cut short cannot be looked up.
    columns = (Column(name, overflow="fold") for name in others)
    return Table(Column(first, no_wrap=True), *columns, box=None, pad_edge=False)


def _word(word: str) -> Text:
    return Text(word, next((style for style, words in _STYLES.items() if word in words), "dim"))
