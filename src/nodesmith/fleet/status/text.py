"""The fleet's status, for a person. Its length does not depend on the number of nodes."""

from nodesmith.fleet.explain.layout import gist, level
from nodesmith.fleet.page import Cell, Page, Row
from nodesmith.fleet.status.model import Attention, FleetStatus
from nodesmith.runtime.conditions import counted

_MOST_CONCERNS = 12
_MOST_TALLIES = 4


def render(status: FleetStatus, *, colour: bool = False) -> str:
    page = Page(colour=colour)
    if nodes := status.nodes:
        figures = {
            "ready": nodes.ready,
            "cordoned": nodes.cordoned,
            "with problems": nodes.with_problems,
            "waiting": nodes.waiting,
        }
        said = ", ".join(f"{n:,} {name}" for name, n in figures.items() if n or name == "ready")
        page.line(Cell(f"{counted(nodes.total, 'node')}: {said}", "bold"))
    else:
        page.line(Cell("The nodes are unknown", "yellow"))
    if status.installation == "NotInstalled":
        page.line(Cell("No installation found: going by the default settings and --config.", "dim"))
    page.gap()
    if status.attention:
        page.line(Cell("Needs attention", "bold"))
        page.table(map(_attention, status.attention), most=_MOST_CONCERNS)
    elif status.warnings or any(area.state == "Unknown" for area in status.areas.values()):
        page.line(Cell("Nothing needs attention in what could be read.", "yellow"))
    else:
        page.line(Cell("Nothing needs attention.", "green"))
    page.gap()
    rows: list[Row] = []
    for name, area in status.areas.items():
        rows.append((Cell(name.capitalize(), "bold"), gist(area)))
        rows += [("", f"{each.name}: {each.message}") for each in area.tallies[:_MOST_TALLIES]]
        if hidden := len(area.tallies[_MOST_TALLIES:]):
            rows.append(("", Cell(f"and {hidden} more: see -o json", "dim")))
    page.table(rows, indent=0)
    if status.warnings:
        page.gap()
    warnings = ((Cell("warning:", "yellow"), each) for each in status.warnings)
    page.table(warnings, indent=0, most=_MOST_TALLIES)
    return str(page)


def _attention(found: Attention) -> Row:
    subject = f"{found.kind.lower()}/{found.names[0]}" if found.names else "cluster"
    others = f" +{found.count - 1:,}" if found.count > 1 else ""
    return level(found), found.reason, subject + others, found.message
