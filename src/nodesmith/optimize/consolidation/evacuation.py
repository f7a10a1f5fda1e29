"""Frees nodes by moving their pods into room that is there already."""

from functools import cache, partial

import numpy as np

from nodesmith.optimize.consolidation.layout import Layout, Step
from nodesmith.optimize.consolidation.sizes import Reals, Sizes
from nodesmith.optimize.scheduling.nodes import Mask, Numbers
from nodesmith.optimize.scheduling.profiles import Profile

# Nodes of one type differ a little in what they can allocate.
_SAME_SIZE = 1.03
# In a large cluster, the best of this many nodes is nearly as good as the best of all.
_WINDOW = 256
_SHORTLIST = 16


def _urgency(weights: Reals, profile: Profile) -> tuple[bool, float]:
    return bool(profile.ties.follows), -float(profile.demand @ weights)


class Evacuator:
    """Small nodes go first and, among equals, those with the fewest pods."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._cluster = cluster = layout.cluster
        self._sizes = sizes = Sizes(layout)
        largest = max(sizes.of_node.max(initial=0), 1e-9)
        classes = np.round(np.log(np.maximum(sizes.of_node / largest, 1e-9)) / np.log(_SAME_SIZE))
        order = np.lexsort((sizes.of_load, layout.counts(), classes, ~layout.leaving))
        self._order = order[((cluster.staying | layout.leaving) & ~layout.held)[order]]
        # The nodes that will probably stay, and how long each of the others will.
        self._core = sizes.cover(self._order[::-1]) | layout.held
        self._lifetime = np.argsort(order)
        core = np.flatnonzero(self._core)
        self._windows = (
            np.array_split(core, len(core) // _WINDOW) if len(core) > 2 * _WINDOW else []
        )
        self._turn = 0
        self._shortlists: dict[Profile, list[int]] = {}
        self._per_share = np.zeros(len(cluster.resources))
        self._per_share[sizes.rows] = 1 / sizes.demand
        self._weights = np.zeros(len(cluster.resources))
        self._weights[sizes.rows] = sizes.prices / sizes.demand
        # Of a method, it would be a cycle, and the whole plan would wait for a collection.
        self._urgency = cache(partial(_urgency, self._weights))
        # The pod that the last failure was about.
        self.stuck: Profile | None = None

    def sweep(self) -> list[Step]:
        """Try each node once, and return the moves in an order that is feasible."""
        steps: list[Step] = []
        layout, cluster = self._layout, self._cluster
        spare = self._spare()
        for node in self._order.tolist():
            # The nodes that stay lose all of this one's room, whether it is in use or not.
            lost = layout.room[:, node] - cluster.free[:, node] * layout.leaving[node]
            if not layout.may_free(node) or (layout.residents[node] and (lost > spare).any()):
                continue
            if (moves := self.evacuate(node)) is not None:
                steps += moves
            else:
                spare = self._spare()  # It only ever shrinks, so until now the old one would do.
        return steps

    def evacuate(self, node: int) -> list[Step] | None:
        """Free the node, or change nothing and return None."""
        layout, cluster = self._layout, self._cluster
        waiting = sorted(layout.residents[node], key=self._urgency)
        bonds = {bond for profile in waiting for bond in profile.ties.anchors}
        stranded = {bond: bond.stranded() for bond in bonds}
        was_staying, cluster.staying[node] = cluster.staying[node], False
        steps: list[Step] = []
        if self._move_all(waiting, node, steps):
            spoilt = {bond for bond in bonds if not bond.stranded() <= stranded[bond]}
            if not spoilt:
                return steps
            self.stuck = next(each for each in waiting if spoilt.intersection(each.ties.anchors))
        for profile, _, target in steps:
            layout.lift(profile, target)
            layout.put(profile, node)
        cluster.staying[node] = was_staying
        return None

    def _spare(self) -> Reals:
        """Return all of the free room, with a margin for rounding."""
        spare: Reals = np.maximum(self._cluster.free, 0) @ (self._cluster.staying * (1 + 1e-9))
        return spare

    def _move_all(self, waiting: list[Profile], node: int, steps: list[Step]) -> bool:
        while waiting:
            postponed = []
            for profile in waiting:
                self._layout.lift(profile, node)
                target = self._choose(profile, node)
                self._layout.put(profile, node if target is None else target)
                if target is not None:
                    steps.append((profile, node, target))
                    continue
                self.stuck = profile
                # Only these rules can relent as other pods move.
                if not (profile.ties.follows or profile.ties.spreads):
                    return False
                postponed.append(profile)
            if len(postponed) == len(waiting):
                return False
            waiting = postponed
        return True

    def _choose(self, profile: Profile, source: int) -> int | None:
        cluster = self._cluster
        if self._windows and not profile.ties.anchors:
            shortlist = self._shortlists.get(profile) or self._shortlist(profile)
            while shortlist:
                if cluster.takes(profile, node := shortlist.pop()):
                    return node
        hosts = cluster.hosts(profile)
        if profile.ties.anchors:
            hosts = self._near_followers(profile, source, hosts)
        likely = (hosts & self._core).nonzero()[0]
        if len(likely):
            alignment = self._alignment(profile, cluster.free.take(likely, axis=1))
            return likely.item(alignment.argmax())
        others = hosts.nonzero()[0]
        return int(others[self._lifetime[others].argmax()]) if len(others) else None

    def _shortlist(self, profile: Profile) -> list[int]:
        """Return good nodes for the next few pods of this profile, the best last."""
        self._turn += 1
        window = self._windows[self._turn % len(self._windows)]
        free, able = self._cluster.free.take(window, axis=1), profile.reach.nodes.take(window)
        for resource, amount in profile.asks:
            able &= free[resource] >= amount
        alignment = self._alignment(profile, free.compress(able, axis=1))
        best = alignment.argsort(kind="stable")[-_SHORTLIST:]
        self._shortlists[profile] = window[able][best].tolist()
        return self._shortlists[profile]

    def _alignment(self, profile: Profile, room: Numbers) -> Reals:
        """Return how nearly each node's free room is of the pod's shape."""
        free = np.minimum(room * self._per_share[:, None], 1.0)
        along = (free * (profile.demand * self._per_share)[:, None]).sum(axis=0)
        alignment: Reals = along * along / (free * free).sum(axis=0)
        return alignment

    def _near_followers(self, profile: Profile, source: int, hosts: Mask) -> Mask:
        """Prefer to stay with the pods that need this one, or else to leave room for them."""
        for bond in profile.ties.anchors:
            domain = bond.anchors.domain(source)
            if domain in bond.stranded():
                near = hosts & bond.anchors.domains.containing((domain,))
                if not near.any():
                    here = self._layout.residents[source]
                    need = sum((p.demand for p in here if bond in p.ties.follows), profile.demand)
                    near = hosts & (np.maximum(self._cluster.free, 0) >= need[:, None]).all(axis=0)
                hosts = near if near.any() else hosts
        return hosts
