"""The lines of a diff."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from nodesmith.fleet.plan.records import Change, Disruption, Rollout
from nodesmith.runtime.conditions import counted, name_some
from nodesmith.runtime.printable import printable
from nodesmith.tuning.kernel.arguments import split_arguments

Mark = Literal["+", "-", "~", "!", "#", " "]

NAMES_WIDTH = 70
_COLUMN = 64
_MAX_BUDGETS = 5
_MAX_STEPS = 10
_ACTORS = {"machine-config-operator": ", by the Machine Config Operator", "you": ", left to you"}


class Line(NamedTuple):
    mark: Mark
    text: str
    note: str = ""


def one_line(text: str) -> str:
    """Nobody's text can start a line of its own, or move the cursor."""
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def step_lines(rollout: Rollout) -> Iterator[Line]:
    yield Line("#", f"each step soaks for {rollout.soak}")
    for number, step in enumerate(rollout.steps[:_MAX_STEPS], start=1):
        yield Line(" ", f"{'canary' if number == 1 else f'step {number}'}, {_some(step, 'node')}")
    if hidden := rollout.steps[_MAX_STEPS:]:
        yield Line(" ", f"and {counted(len(hidden), 'more step')}")
    if rollout.waits:
        yield Line("!", f"waits: {rollout.waits}")
    elif rollout.left_out:
        yield Line("!", f"leaves out {_some(rollout.left_out, 'node')}")


def group_lines(nodes: Sequence[Sequence[Change | Disruption]]) -> Iterator[Line]:
    """Each node has the same entries in the same order, but pods of its own."""
    entries = zip(*nodes, strict=True)
    for (area, reason, waits), run in groupby(
        entries, lambda e: (e[0].area, e[0].reason, e[0].waits)
    ):
        has_heading = False
        for alike in run:
            pods = {pod for each in alike for pod in each.pods}
            if isinstance(first := alike[0], Disruption):
                yield Line("!", f"{first.action}{_ACTORS.get(first.by, '')}: {reason}")
                yield from _drain([each for each in alike if isinstance(each, Disruption)], pods)
                continue
            if not has_heading:
                has_heading = True
                yield Line("#", f"{area}: {reason}")
            yield from _change(first)
            if pods:
                yield Line(" ", f"  bears on {_some(pods, 'pod')}")
        if waits:
            yield Line("!", f"waits: {waits}")


def _change(change: Change) -> Iterator[Line]:
    before, after = change.before, change.after
    note = change.before_origin if after is None else change.after_origin
    if not change.certain:
        note = f"only the node can tell{'; ' * bool(note)}{note}"
    mark: Mark = "+" if before is None else "-" if after is None else "~"
    if change.field == "bootcmdline":
        old, new = (Counter(split_arguments(line or "")) for line in (before, after))
        if old != new:
            yield Line(mark, change.field, note.partition("; profile")[0].partition("; stock")[0])
            yield from (Line("-", f"  {word}") for word in (old - new).elements())
            yield from (Line("+", f"  {word}") for word in (new - old).elements())
            return
    values = " → ".join(value or '""' for value in (before, after) if value is not None)
    yield Line(mark, f"{change.field} = {values}", note)


def _drain(drains: Sequence[Disruption], pods: Collection[str]) -> Iterator[Line]:
    if drains[0].pace:
        yield Line(" ", f"  {drains[0].pace}")
    if pods:
        yield Line(" ", f"  evicts {_some(pods, 'pod')}")
    if lost := {pod for each in drains for pod in each.lost_pods}:
        yield Line("!", f"  nothing brings back {_some(lost, 'pod')}")
    blocked: defaultdict[str, set[str]] = defaultdict(set)
    for drain in drains:
        for blocker in drain.blocked_by:
            blocked[" and ".join(blocker.budgets)].add(drain.node)
    ranked = sorted(blocked, key=lambda budgets: (-len(blocked[budgets]), budgets))
    verb = "delayed until its time-out" if drains[0].deletes_machine else "blocked"
    for budgets in ranked[:_MAX_BUDGETS]:
        yield Line(
            "!", f"  {verb} by PodDisruptionBudget {budgets}, on {_some(blocked[budgets], 'node')}"
        )
    if hidden := ranked[_MAX_BUDGETS:]:
        yield Line("!", f"  and by {len(hidden):,} more")


def _some(names: Collection[str], word: str) -> str:
    shown = name_some(names, NAMES_WIDTH) if len(names) > 1 else min(names)
    return f"{counted(len(names), word)}: {shown}"


def aligned(lines: Sequence[Line]) -> list[Line]:
    """Pad each text that has a note, so that the notes form a column."""
    safe, file = [], ""
    for mark, text, note in lines:
        # A run of lines from one profile names it once.
        origin, _, line = note.rpartition(", ")
        safe.append(
            Line(mark, one_line(text), one_line(line if origin and origin == file else note))
        )
        file = origin if note else file
    width = max(
        (len(each.text) for each in safe if each.note and len(each.text) <= _COLUMN), default=0
    )
    return [each._replace(text=each.text.ljust(width)) if each.note else each for each in safe]
