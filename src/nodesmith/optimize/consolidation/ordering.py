"""Finds an order of moves from one layout to another, in which each pod moves at most once."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice

from nodesmith.optimize.consolidation.layout import Layout, State, Step, without
from nodesmith.optimize.scheduling.cluster import Cluster
from nodesmith.optimize.scheduling.profiles import Profile

# Asking about a few nodes is cheaper than asking about all.
_FEW = 6

# How many more pods of a profile each node is to get.
_Places = dict[Profile, dict[int, int]]


def find_order(layout: Layout, origin: State, goal: State) -> list[Step] | None:
    """Return moves that the scheduler would each accept, and leave the layout at the goal.

    Only its cluster goes back to the origin, and takes the moves: no check looks at residents.
    """
    layout.restore(goal)
    cluster = layout.cluster
    # Pods that make room for others go first, while there is the most of it.
    making_room: list[tuple[Profile, int]] = []
    evacuees: list[tuple[Profile, int]] = []
    places: _Places = defaultdict(dict)
    busy = set()
    for node, (before, after) in enumerate(zip(origin.residents, goal.residents, strict=True)):
        if before != after and (leavers := without(before, after)):
            busy.add(node)
            for profile in reversed(leavers):
                (making_room if after else evacuees).append((profile, node))
                cluster.add(profile, node)
    for node in sorted(range(len(goal.residents)), key=busy.__contains__):
        for profile in without(goal.residents[node], origin.residents[node]):
            places[profile][node] = places[profile].get(node, 0) + 1
            cluster.remove(profile, node)
    steps: list[Step] = []
    while making_room or evacuees:
        done = len(steps)
        making_room = _move(cluster, making_room, places, steps)
        if len(steps) == done:
            evacuees = _move(cluster, evacuees, places, steps)
        if len(steps) == done:
            _force(cluster, making_room + evacuees, places)
            return None
    return steps


def _move(
    cluster: Cluster, pods: list[tuple[Profile, int]], places: _Places, steps: list[Step]
) -> list[tuple[Profile, int]]:
    """Move the pods that can go now, and return the others."""
    left = []
    for profile, source in pods:
        cluster.remove(profile, source)
        wanted = places[profile]
        target = _first_host(cluster, profile, wanted)
        cluster.add(profile, source if target is None else target)
        if target is None:
            left.append((profile, source))
            continue
        steps.append((profile, source, target))
        wanted[target] -= 1
        if not wanted[target]:
            del wanted[target]
    return left


def _first_host(cluster: Cluster, profile: Profile, nodes: Collection[int]) -> int | None:
    for node in islice(nodes, _FEW):
        if cluster.takes(profile, node):
            return node
    if len(nodes) <= _FEW:
        return None
    hosts = cluster.hosts(profile)
    return next((node for node in nodes if hosts[node]), None)


def _force(cluster: Cluster, pods: list[tuple[Profile, int]], places: _Places) -> None:
    """Make the remaining moves all at once, so that the cluster agrees with its layout again."""
    for profile, source in pods:
        cluster.remove(profile, source)
    for profile, wanted in places.items():
        for node, count in wanted.items():
            for _ in range(count):
                cluster.add(profile, node)
