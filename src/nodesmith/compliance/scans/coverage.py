"""Many nodes' errors and warnings as a text that does not grow with the cluster. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from nodesmith.compliance.scans import storage
from nodesmith.compliance.scans.situation import Situation
from nodesmith.runtime.conditions import name_some

MAX_LINES = 40
MAX_CAUSES = 5
_NAMES_WIDTH = 200


def shortfall(situation: Situation, total: int, missed: Mapping[str, str]) -> str:
    """Say which nodes were not scanned. `missed` has the cause for each, where there is one."""
    if not missed:
        return ""
    lines = []
    if situation.scans_nodes:
        scanned = total - len(missed)
        lines.append(f"Scanned {scanned} of {total} nodes. Not scanned: {name_some(missed)}")
    causes = sorted(set(missed.values()) - {""})
    return "\n".join((*lines, *causes[:MAX_CAUSES]))


def with_storage_cause(situation: Situation, text: str) -> str:
    """A scanner knows only that its upload failed, and a time-out not even that."""
    return text and lines_of(text, storage.why_unusable(situation))


def merged_warnings(by_target: Mapping[str, str]) -> str:
    """Give each line once, with the nodes that it is about unless that is all of them."""
    sources: defaultdict[str, set[str]] = defaultdict(set)
    for target, text in by_target.items():
        for line in filter(None, map(str.strip, text.splitlines())):
            sources[line].add(target)
    lines = [_attributed(line, targets, by_target) for line, targets in sources.items()]
    return "\n".join(_first(lines))


def lines_of(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _attributed(line: str, targets: Collection[str], everyone: Collection[str]) -> str:
    return line if len(targets) == len(everyone) else f"{line} ({name_some(targets, _NAMES_WIDTH)})"


def _first(lines: Sequence[str]) -> Iterable[str]:
    yield from lines[:MAX_LINES]
    if len(lines) > MAX_LINES:
        yield f"{len(lines) - MAX_LINES} more warnings are in the result ConfigMaps"
