"""The plan: which pods go where, which nodes that frees, and why each of the others stays."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodesmith.errors import InputError
from nodesmith.kube.view import View
from nodesmith.optimize.consolidation.evacuation import Evacuator
from nodesmith.optimize.consolidation.holds import find_holds
from nodesmith.optimize.consolidation.layout import Layout, Step
from nodesmith.optimize.consolidation.options import Options
from nodesmith.optimize.consolidation.roster import Roster
from nodesmith.optimize.consolidation.search import consolidate
from nodesmith.optimize.scheduling.cluster import Cluster


@dataclass(frozen=True, slots=True)
class PodMove:
    namespace: str
    pod: str
    source: str
    target: str


class Plan:
    """`moves` are feasible in their order. `freed_nodes`, sorted, include those already empty."""

    def __init__(
        self, layout: Layout, steps: Sequence[Step], roster: Roster, reasons: dict[str, str]
    ) -> None:
        self._layout = layout
        self._steps = steps
        self._roster = roster
        self._reasons = reasons
        self._evacuator: Evacuator | None = None
        self._names = [node.name for node in layout.cluster.nodes]
        self._moved = [roster.move(*step) for step in steps]
        self.freed_nodes = tuple(self._names[node] for node in np.flatnonzero(layout.freed()))
        self.kept_nodes = tuple(self._names[node] for node in np.flatnonzero(~layout.freed()))
        self._kept = frozenset(self.kept_nodes)

    @cached_property
    def moves(self) -> tuple[PodMove, ...]:
        return tuple(self.moves_from(self._names))

    def moves_from(self, nodes: Iterable[str]) -> Iterator[PodMove]:
        sources, names = {self._layout.cluster.numbers[node] for node in nodes}, self._names
        for pod, (_, source, target) in zip(self._moved, self._steps, strict=True):
            if source in sources:
                yield PodMove(pod.metadata.namespace, pod.name, names[source], names[target])

    def departures(self) -> Counter[str]:
        """Return how many pods leave each node."""
        return Counter(self._names[source] for _, source, _ in self._steps)

    def why_kept(self, node: str) -> str:
        """Say why the node is still needed after the moves, or "" if it is freed."""
        number = self._layout.cluster.numbers.get(node)
        if number is None:
            raise InputError(f"there is no node {node}")
        if node in self._kept and node not in self._reasons:
            self._reasons[node] = self._explain(number)
        return self._reasons.get(node, "")

    def _explain(self, node: int) -> str:
        layout, cluster = self._layout, self._layout.cluster
        if pool := layout.limiting_pool(node):
            return f"its pool {pool.name} cannot lose more nodes"
        self._evacuator = evacuator = self._evacuator or Evacuator(layout)
        before = layout.state()
        if evacuator.evacuate(node) is not None or evacuator.stuck is None:
            layout.restore(before)
            return "no order was found in which its pods can move"
        profile, others = evacuator.stuck, cluster.staying.copy()
        others[node] = False
        pod = f"pod {self._roster.next_to_leave(profile, node).key}"
        if not others.any():
            return f"it is the last node for {pod}"
        cluster.remove(profile, node)
        objections = list(cluster.objections(profile, others))
        cluster.add(profile, node)
        if sum(count for _, count in objections) == np.count_nonzero(others):
            listed = ", ".join(f"{rule} ({count})" for rule, count in objections)
            return f"{pod} fits on no other node that stays: {listed}"
        if profile.ties.anchors:
            return f"{pod} cannot go without the pods that have affinity to it"
        return f"the other nodes cannot take {pod} as well as the rest of its pods"


def plan(view: View, options: Options | None = None) -> Plan:
    """Return the plan with the fewest nodes, and then the fewest moves, that the search finds."""
    options = options or Options()
    holds = find_holds(view, options)
    cluster = Cluster(view, holds.mobile, holds.fixed)
    roster = Roster(len(cluster.nodes))
    for pod, profile in zip(holds.mobile, cluster.profiles, strict=True):
        if profile.reach.problem:
            holds.pin(pod, profile.reach.problem)
        else:
            roster.add(pod, profile, cluster.numbers[pod.spec.node_name])
    layout = Layout(cluster, roster.profiles, holds.reasons, options)
    return Plan(layout, consolidate(layout, rearrange=options.rearrange), roster, holds.reasons)
