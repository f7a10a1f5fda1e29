"""Frees one more node where no room is left in one piece.

Its pods are forced onto other nodes, which overfills some. Then pods are shifted and swapped so as
to lessen the excess. An excess that no swap lessens weighs more from then on, until it pays to
pass it to another node: a guided local search.
"""

import random

import numpy as np

from nodesmith.optimize.consolidation.layout import Layout, Step
from nodesmith.optimize.consolidation.sizes import Sizes
from nodesmith.optimize.scheduling.nodes import Mask
from nodesmith.optimize.scheduling.profiles import Profile

# Effort is counted in swaps, never in seconds, so that a plan does not depend on the machine.
_MOST_SWAPS = 600
_FEWEST_SWAPS = 40
_SWAPS_TIMES_PODS = 3_200_000
_ATTEMPTS = 3
_CANDIDATES = 50
_NEIGHBOURS = 4000
_PODS_AT_ONCE = 12
_RETRIES = 6
_PRESSURE = 3.0
_HEAVIEST = 1e4
_BARRED = np.float32(1e30)


def repack(layout: Layout) -> bool:
    """Free a node, or change nothing. The moves may have no feasible order."""
    cluster, sizes, before = layout.cluster, Sizes(layout), layout.state()
    swaps = _SWAPS_TIMES_PODS // max(layout.population, 1)
    swaps = max(min(swaps, _MOST_SWAPS, 2 * layout.population), _FEWEST_SWAPS)
    order = np.lexsort((sizes.of_node + sizes.of_load, ~layout.leaving)).tolist()
    candidates = [node for node in order if layout.residents[node] and layout.may_free(node)]
    attempts = 0
    for node in candidates[:_CANDIDATES]:
        cluster.staying[node] = False
        nearby = _neighbourhood(layout, sizes)
        if _force_out(layout, sizes, node, nearby):
            # The first choice is by far the likeliest.
            if _Search(layout, sizes, nearby).relieve(swaps // (4 if attempts else 1)):
                return True
            attempts += 1
        layout.restore(before)
        if attempts == _ATTEMPTS:
            break
    return False


def _is_loose(profile: Profile) -> bool:
    return not (profile.ties.follows or profile.ties.anchors)


def _neighbourhood(layout: Layout, sizes: Sizes) -> Mask:
    """Return the nodes with the most free room, up to a number of pods."""
    cluster = layout.cluster
    usable = cluster.staying & cluster.table.working & (cluster.free[sizes.rows] >= 0).all(axis=0)
    order = np.argsort(-sizes.of_free, kind="stable")
    order = order[usable[order]]
    usable[order[np.cumsum(layout.counts()[order] + 1) > _NEIGHBOURS]] = False
    return usable


def _force_out(layout: Layout, sizes: Sizes, node: int, nearby: Mask) -> bool:
    cluster, rows = layout.cluster, sizes.rows
    load = (layout.room[:, node] - cluster.free[:, node])[rows]
    spare = cluster.free[rows][:, nearby].sum(axis=1, dtype=np.float64)
    if (load > spare).any() or not all(map(_is_loose, layout.residents[node])):
        return False
    for profile in reversed(layout.residents[node]):
        layout.lift(profile, node)
        able = nearby & profile.reach.nodes & (layout.room >= profile.need[:, None]).all(axis=0)
        for _, allowed in profile.ties.filters(cluster.staying):
            able &= allowed
        hosts = np.flatnonzero(able)
        if not len(hosts):
            layout.put(profile, node)
            return False
        free = np.maximum(cluster.free[rows][:, hosts], 0)
        excess = np.maximum(profile.demand[rows, None] - free, 0) / sizes.demand[:, None]
        layout.put(profile, int(hosts[excess.sum(axis=0).argmin()]))
    return True


class _Search:
    """Nodes and pods are numbered within the neighbourhood.

    Each node also has a pod of no size, which never leaves it: a swap with that is a shift.
    """

    def __init__(self, layout: Layout, sizes: Sizes, nearby: Mask) -> None:
        self._layout = layout
        self._rows = sizes.rows
        self._nodes = nodes = np.flatnonzero(nearby)
        found = [
            (profile, number)
            for number, node in enumerate(nodes.tolist())
            for profile in layout.residents[node]
            if _is_loose(profile)
        ]
        self._pods: list[Profile | None] = [None] * len(nodes) + [each for each, _ in found]
        self._at = np.array([*range(len(nodes)), *(number for _, number in found)])
        # In these units a node has about one of each resource.
        self._unit = sizes.demand / np.count_nonzero(layout.cluster.staying)
        demands = np.array([each.demand for each, _ in found])[:, self._rows] / self._unit
        self._sizes = np.zeros((len(self._rows), len(self._pods)), dtype=np.float32)
        self._sizes[:, len(nodes) :] = demands.T
        self._free = layout.cluster.free[self._rows][:, nodes]
        self._excess = (-self._free / self._unit[:, None]).astype(np.float32)
        self._weights = np.ones_like(self._excess)
        reaches = {each.reach: None for each, _ in found}
        numbers = {reach: number for number, reach in enumerate(reaches, 1)}
        self._reach = np.array([numbers[each.reach] if each else 0 for each in self._pods])
        self._barred = ~np.array([nearby[nodes], *(reach.nodes[nodes] for reach in reaches)])
        self._has_bars = bool(self._barred.any())
        self._random = random.Random(0)

    def relieve(self, swaps: int) -> bool:
        for _ in range(swaps):
            overfull = np.flatnonzero((self._free < 0).any(axis=0))
            if not len(overfull):
                break
            node = int(self._random.choice(overfull))
            if not self._improve(node):
                self._weights[self._free[:, node] < 0, node] *= _PRESSURE
                if self._weights[:, node].max() > _HEAVIEST:
                    np.sqrt(self._weights, out=self._weights)
        return bool((self._free >= 0).all())

    def _improve(self, node: int) -> bool:
        # The first is the node's pod of no size.
        here = (self._at == node).nonzero()[0][1:].tolist()
        leavers = list({self._pods[pod]: pod for pod in here}.values())
        if len(leavers) > _PODS_AT_ONCE:
            leavers = self._random.sample(leavers, _PODS_AT_ONCE)
        change = self._changes(node, leavers)
        for _ in range(_RETRIES if leavers else 0):
            row, other = divmod(int(change.argmin()), change.shape[1])
            if change[row, other] > -1e-5:
                break
            if self._swap(leavers[row], other):
                return True
            change[row, self._at == self._at[other]] = change[:, other] = _BARRED
        return False

    def _changes(self, node: int, leavers: list[int]) -> np.typing.NDArray[np.float32]:
        """Return what swapping each leaver with each other pod does to the weighted excess."""
        at = self._at
        cost = (np.maximum(self._excess, 0) * self._weights).sum(axis=0)
        base = -cost - cost[node]
        base[node] = _BARRED
        change = np.tile(base.take(at), (len(leavers), 1))
        for sizes, excess, weights in zip(self._sizes, self._excess, self._weights, strict=True):
            if excess.max() + sizes.max() > 0:
                moved = sizes[leavers, None] - sizes
                change += np.maximum(excess.take(at) + moved, 0) * weights.take(at)
                change += np.maximum(excess[node] - moved, 0) * weights[node]
        if self._has_bars:
            barred = self._barred[self._reach[leavers]].take(at, axis=1)
            change[barred | self._barred[:, node].take(self._reach)] = _BARRED
        return change

    def _swap(self, pod: int, other: int) -> bool:
        here, there = self._at[pod], self._at[other]
        trips = [(pod, here, there), (other, there, here)]
        steps: list[Step] = [
            (profile, self._nodes.item(source), self._nodes.item(target))
            for each, source, target in trips
            if (profile := self._pods[each])
        ]
        if not self._layout.try_steps(steps, overfill=True):
            return False
        for each, source, target in trips:
            if self._pods[each]:
                self._at[each] = target
            self._free[:, source] = self._layout.cluster.free[self._rows, self._nodes[source]]
            self._excess[:, source] = -self._free[:, source] / self._unit
        return True
