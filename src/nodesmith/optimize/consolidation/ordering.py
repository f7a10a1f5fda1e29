"""Finds an order of moves from one layout to another, in which each pod moves at most once."""

from collections import Counter, defaultdict
from itertools import islice

from nodesmith.optimize.consolidation.layout import Layout, State, Step, without
from nodesmith.optimize.scheduling.profiles import Profile

# Asking about a few nodes is cheaper than asking about all.
_FEW = 6


def find_order(layout: Layout, origin: State, goal: State) -> list[Step] | None:
    """Return moves that the scheduler would each accept, and leave the layout at the goal."""
    layout.restore(State(origin.residents, goal.staying))
    # Pods that make room for others go first, while there is the most of it.
    making_room: list[tuple[Profile, int]] = []
    evacuees: list[tuple[Profile, int]] = []
    places: dict[Profile, Counter[int]] = defaultdict(Counter)
    busy = set()
    for node, (before, after) in enumerate(zip(origin.residents, goal.residents, strict=True)):
        if before != after and (leavers := without(before, after)):
            busy.add(node)
            (making_room if after else evacuees).extend((each, node) for each in reversed(leavers))
    for node in sorted(range(len(goal.residents)), key=busy.__contains__):
        for profile in without(goal.residents[node], origin.residents[node]):
            places[profile][node] += 1
    steps: list[Step] = []
    while making_room or evacuees:
        done = len(steps)
        making_room = _move(layout, making_room, places, steps)
        if len(steps) == done:
            evacuees = _move(layout, evacuees, places, steps)
        if len(steps) == done:
            return None
    return steps


def _move(
    layout: Layout,
    pods: list[tuple[Profile, int]],
    places: dict[Profile, Counter[int]],
    steps: list[Step],
) -> list[tuple[Profile, int]]:
    """Move the pods that can go now, and return the others."""
    cluster, left = layout.cluster, []
    for profile, source in pods:
        layout.lift(profile, source)
        wanted = places[profile]
        target = next((n for n in islice(wanted, _FEW) if cluster.takes(profile, n)), None)
        if target is None and len(wanted) > _FEW:
            hosts = cluster.hosts(profile)
            target = next((node for node in wanted if hosts[node]), None)
        layout.put(profile, source if target is None else target)
        if target is None:
            left.append((profile, source))
            continue
        steps.append((profile, source, target))
        wanted[target] -= 1
        if not wanted[target]:
            del wanted[target]
    return left
