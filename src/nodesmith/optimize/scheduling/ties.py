"""What ties a pod to other pods: affinity, anti-affinity, host ports and topology spread.

Each rule counts the pods that it is about by domain, so no check ever looks at a pod.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nodesmith.optimize.scheduling.nodes import Domains, Mask


@dataclass(slots=True, eq=False)
class Tally:
    """How many pods of some sort each domain holds. Empty domains are left out."""

    domains: Domains
    rule: str = ""
    counts: dict[int, int] = field(default_factory=dict)

    def domain(self, node: int) -> int:
        return self.domains.of_node.item(node)

    def change(self, node: int, by: int) -> None:
        domain = self.domain(node)
        if domain >= 0:
            if count := self.counts.get(domain, 0) + by:
                self.counts[domain] = count
            else:
                del self.counts[domain]


@dataclass(frozen=True, slots=True, eq=False)
class Bond:
    """One term of pod affinity: the pods that it asks for, and those that ask."""

    anchors: Tally
    followers: Tally

    def stranded(self) -> set[int]:
        """Return the domains in which a pod runs without what it asked for."""
        return self.followers.counts.keys() - self.anchors.counts.keys()


@dataclass(frozen=True, slots=True)
class Spread:
    # Over the nodes that the rule takes into account.
    tally: Tally
    domain_count: int
    min_domains: int
    # The maximum skew, less one if the pod itself is counted.
    slack: int

    def full(self, staying: Mask) -> list[int]:
        """Return the domains that can take no more."""
        counts = self.tally.counts
        has_floor = len(counts) == self.domain_count and self._has_enough_domains(staying)
        most = self.slack + (min(counts.values(), default=0) if has_floor else 0)
        return [domain for domain, count in counts.items() if count > most]

    def _has_enough_domains(self, staying: Mask) -> bool:
        if self.min_domains <= 1:
            return True
        domains = self.tally.domains.of_node[staying]
        return len(np.unique(domains[domains >= 0])) >= self.min_domains


@dataclass(frozen=True, slots=True)
class Ties:
    """All checks assume that the pod itself is on no node."""

    # Where it is counted.
    joins: tuple[Tally, ...] = ()
    avoids: tuple[Tally, ...] = ()
    follows: tuple[Bond, ...] = ()
    anchors: tuple[Bond, ...] = ()
    spreads: tuple[Spread, ...] = ()

    def filters(self, staying: Mask) -> Iterator[tuple[str, Mask]]:
        """Yield each rule that restricts the pod now, with the nodes that it allows."""
        for tally in self.avoids:
            if tally.counts:
                yield tally.rule, ~tally.domains.containing(tally.counts)
        for bond in self._binding():
            yield "pod affinity", bond.anchors.domains.containing(bond.anchors.counts)
        for spread in self.spreads:
            if full := spread.full(staying):
                yield "topology spread", ~spread.tally.domains.containing(full)

    def allow(self, node: int, staying: Mask) -> bool:
        """The same as `filters`, for one node."""
        for tally in self.avoids:
            if tally.domain(node) in tally.counts:
                return False
        for bond in self._binding():
            if bond.anchors.domain(node) not in bond.anchors.counts:
                return False
        for spread in self.spreads:
            domain = spread.tally.domain(node)
            if domain in spread.tally.counts and domain in spread.full(staying):
                return False
        return True

    def _binding(self) -> tuple[Bond, ...]:
        """The first of a group of pods that ask for each other may go anywhere."""
        if self.follows and all(
            bond in self.anchors and not bond.anchors.counts for bond in self.follows
        ):
            return ()
        return self.follows
