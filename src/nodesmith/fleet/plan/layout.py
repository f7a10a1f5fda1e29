"""A plan as blocks of lines, for a terminal and for Markdown. Nodes with one diff share a block."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodesmith.fleet.plan.lines import (
    NAMES_WIDTH,
    Line,
    Mark,
    aligned,
    group_lines,
    one_line,
    step_lines,
)
from nodesmith.fleet.plan.records import Change, Disruption, Plan
from nodesmith.runtime.conditions import counted, name_some

_MARKS: dict[str, Mark] = {"create": "+", "update": "~", "delete": "-"}


class Block(NamedTuple):
    title: str
    # The nodes' names.
    subject: str
    lines: Sequence[Line]


def blocks(plan: Plan) -> Iterator[Block]:
    written = [each for each in plan.objects if each.action != "none"]
    if written:
        lines = [
            Line(_MARKS[each.action], f"{each.kind} {each.name}", each.source) for each in written
        ]
        yield Block(counted(len(written), "object"), "", aligned(lines))
    by_node: defaultdict[str, list[Change | Disruption]] = defaultdict(list)
    for each in _on_nodes(plan):
        by_node[each.node].append(each)
    groups: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)
    for node, own in sorted(by_node.items()):
        groups[(not node, *map(_likeness, own))].append(node)
    for nodes in sorted(groups.values(), key=lambda names: (not names[0], -len(names))):
        lines = aligned(list(group_lines([by_node[node] for node in nodes])))
        if nodes == [""]:
            yield Block("On no particular node", "", lines)
        else:
            yield Block(
                counted(len(nodes), "node"),
                one_line(name_some(nodes, NAMES_WIDTH) if len(nodes) > 1 else nodes[0]),
                lines,
            )

    for rollout in plan.rollouts:
        subject = one_line(f"NodePolicy {rollout.policy}")
        yield Block("Staged rollout", subject, aligned(list(step_lines(rollout))))


def summary(plan: Plan) -> str:
    nodes = {each.node for each in _on_nodes(plan)} - {""}
    written = sum(each.action != "none" for each in plan.objects)
    actions = Counter(action for _, action in {(d.node, d.action) for d in plan.disruptions})
    blocked = {each.node for each in plan.disruptions if each.blocked_by}
    parts = [f"{len(nodes)} of {counted(plan.nodes, 'node')} to change"]
    born = sum(int(c.after or 0) for c in plan.changes if c.field.startswith("newMachines."))
    parts += [f"{counted(born, 'machine')} to make"] * bool(born)
    parts += [f"{count} to {action}" for action, count in sorted(actions.items())]
    parts += [f"{len(blocked)} blocked by a PodDisruptionBudget"] * bool(blocked)
    text = f"{', '.join(parts)}."
    if not (nodes or born):
        idle = "Incomplete." if plan.errors else "No changes."
        text = f"{counted(written, 'object')} to write, and no node changes." if written else idle
    notes = [
        counted(len(found), word)
        for word, found in (("error", plan.errors), ("warning", plan.warnings))
        if found
    ]
    return f"{text} {', '.join(notes)}." if notes else text


def _on_nodes(plan: Plan) -> list[Change | Disruption]:
    return [*plan.changes, *plan.disruptions]


def _likeness(said: Change | Disruption) -> Change | Disruption:
    if isinstance(said, Change):
        return replace(said, node="", pods=())
    return replace(said, node="", pods=(), lost_pods=(), blocked_by=())
