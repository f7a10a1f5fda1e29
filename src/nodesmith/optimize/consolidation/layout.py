"""Which pods are where, and which nodes are freed, while a plan is sought.

Pods of one profile are interchangeable, so they get their names only when the plan is complete.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from nodesmith.optimize.consolidation.options import Options, PoolLimit
from nodesmith.optimize.scheduling.cluster import Cluster
from nodesmith.optimize.scheduling.nodes import Mask, Numbers
from nodesmith.optimize.scheduling.profiles import Profile

# A pod, the node that it leaves and the one that it goes to.
Step = tuple[Profile, int, int]

_RANK = attrgetter("rank")


@dataclass(frozen=True, slots=True)
class State:
    residents: Sequence[tuple[Profile, ...]]
    staying: Mask


class Layout:
    def __init__(
        self,
        cluster: Cluster,
        mobile: Sequence[Sequence[Profile]],
        held: Iterable[str],
        options: Options,
    ) -> None:
        self.cluster = cluster
        self.held = cluster.table.by_name.named(held)
        self.leaving = cluster.table.by_name.named(options.leaving)
        # The pods that may move, by node, each in the order of their ranks.
        self.residents = [tuple(sorted(each, key=_RANK)) for each in mobile]
        self.population = sum(map(len, mobile))
        # What each node has for them, by resource and then by node.
        self.room: Numbers = cluster.free.copy()
        for node, profiles in enumerate(mobile):
            if profiles:
                self.room[:, node] += np.sum([each.demand for each in profiles], axis=0)
        self._pools: dict[int, tuple[PoolLimit, Mask]] = {}
        for pool in options.pools:
            members = cluster.table.by_name.named(pool.nodes) & ~self.leaving
            self._pools |= dict.fromkeys(np.flatnonzero(members).tolist(), (pool, members))
        self.free_empty_nodes()

    def lift(self, profile: Profile, node: int) -> None:
        here = list(self.residents[node])
        here.remove(profile)
        self.residents[node] = tuple(here)
        self.cluster.remove(profile, node)

    def put(self, profile: Profile, node: int) -> None:
        here = list(self.residents[node])
        insort(here, profile, key=_RANK)
        self.residents[node] = tuple(here)
        self.cluster.add(profile, node)

    def try_steps(self, steps: Sequence[Step], *, overfill: bool = False) -> bool:
        """Take all of the steps at once, if the rules allow it, or none."""
        allows = self.cluster.permits if overfill else self.cluster.takes
        for profile, source, _ in steps:
            self.lift(profile, source)
        for done, (profile, _, target) in enumerate(steps):
            if not allows(profile, target):
                for placed, _, there in steps[:done]:
                    self.lift(placed, there)
                for lifted, source, _ in steps:
                    self.put(lifted, source)
                return False
            self.put(profile, target)
        return True

    def state(self) -> State:
        return State(tuple(self.residents), self.cluster.staying.copy())

    def restore(self, state: State) -> None:
        for node, wanted in enumerate(state.residents):
            if self.residents[node] != wanted:
                for profile in without(self.residents[node], wanted):
                    self.cluster.remove(profile, node)
                for profile in without(wanted, self.residents[node]):
                    self.cluster.add(profile, node)
                self.residents[node] = wanted
        self.cluster.staying = state.staying.copy()

    def limiting_pool(self, node: int) -> PoolLimit | None:
        """Return the node's pool, if that can lose no more."""
        if node not in self._pools:
            return None
        pool, members = self._pools[node]
        return pool if np.count_nonzero(members & ~self.cluster.staying) >= pool.spare else None

    def may_free(self, node: int) -> bool:
        return not self.held[node] and self.limiting_pool(node) is None

    def keep_empty_nodes(self) -> None:
        self.cluster.staying = ~self.leaving

    def free_empty_nodes(self) -> None:
        self.keep_empty_nodes()
        for node, residents in enumerate(self.residents):
            if not residents and self.may_free(node):
                self.cluster.staying[node] = False

    def counts(self) -> Numbers:
        return np.fromiter(map(len, self.residents), dtype=np.int64, count=len(self.residents))

    def freed(self) -> Mask:
        return ~self.cluster.staying & ~self.held & np.equal(self.counts(), 0)

    def score(self) -> tuple[int, int]:
        """Higher is better: nodes that are leaving already come before any number of others."""
        freed = self.freed()
        return int(np.count_nonzero(freed & self.leaving)), int(np.count_nonzero(freed))


def without(profiles: Sequence[Profile], others: Sequence[Profile]) -> list[Profile]:
    """Subtract one multiset from another. Both are in the order of their ranks."""
    if not profiles or not others:
        return list(profiles)
    kept, at = [], 0
    for profile in profiles:
        while at < len(others) and others[at].rank < profile.rank:
            at += 1
        if at < len(others) and others[at] is profile:
            at += 1
        else:
            kept.append(profile)
    return kept
