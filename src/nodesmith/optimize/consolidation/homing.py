"""Fewer moves for as many freed nodes: lets pods stay where they are."""

from collections import defaultdict
from itertools import product

import numpy as np

from nodesmith.optimize.consolidation.evacuation import Evacuator
from nodesmith.optimize.consolidation.layout import Layout, State, without
from nodesmith.optimize.scheduling.profiles import Profile

_ROUNDS = 3
_MOST_EXCHANGES = 100
_EXCHANGES_TIMES_PODS = 100_000
_SHORTLIST = 10


class Homing:
    def __init__(self, layout: Layout, origin: State, *, rearrange: bool) -> None:
        self._rearrange = rearrange
        self._layout = layout
        self._homes = origin.residents

    def run(self) -> None:
        self._exchange_nodes()
        for _ in range(_ROUNDS):
            if not self._return_pods():
                break
        self._layout.free_empty_nodes()

    def _absent(self, node: int) -> list[Profile]:
        return without(self._homes[node], self._layout.residents[node])

    def _guests(self, node: int) -> list[Profile]:
        return without(self._layout.residents[node], self._homes[node])

    def _guest_book(self) -> dict[Profile, list[int]]:
        book = defaultdict(list)
        for node in range(len(self._homes)):
            for profile in self._guests(node):
                book[profile].append(node)
        return book

    def _return_pods(self) -> bool:
        """Take pods back to nodes that stay, if need be in exchange for one that moves anyway."""
        staying = np.flatnonzero(self._layout.cluster.staying).tolist()
        absent = [(each, node) for node in staying for each in self._absent(node)]
        book = self._guest_book() if absent else {}
        return sum(self._return(profile, node, book) for profile, node in absent) > 0

    def _return(self, profile: Profile, home: int, book: dict[Profile, list[int]]) -> bool:
        free = self._layout.cluster.free
        if profile not in self._absent(home):
            return False
        hosts = np.array(book[profile])
        for guest in (None, *dict.fromkeys(self._guests(home))):
            gain = profile.demand - guest.demand if guest else profile.demand
            ties = (profile.ties, (guest or profile).ties)
            if (free[:, home] < gain).any() or any(each.anchors or each.follows for each in ties):
                continue
            roomy = (free[:, hosts] + gain[:, None] >= 0).all(axis=0)
            for host in hosts[roomy][:_SHORTLIST].tolist():
                steps = [(profile, host, home), *([(guest, home, host)] if guest else [])]
                if self._layout.try_steps(steps):
                    book[profile].remove(host)
                    if guest:
                        book[guest].remove(home)
                        if self._guests(host).count(guest) > book[guest].count(host):
                            book[guest].append(host)
                    return True
        return False

    def _exchange_nodes(self) -> None:
        """Keep a freed node that had many pods, and free instead one that had few."""
        tries = min(_EXCHANGES_TIMES_PODS // max(self._layout.population, 1), _MOST_EXCHANGES)
        while tries > 0:
            for kept, freed in self._promising_pairs()[:tries]:
                tries -= 1
                if self._exchange(kept, freed):
                    break
            else:
                return

    def _promising_pairs(self) -> list[tuple[int, int]]:
        layout = self._layout
        kept = np.flatnonzero(layout.cluster.staying & ~layout.held).tolist()
        cost = {node: len(self._homes[node]) - len(self._absent(node)) for node in kept}
        freed = np.flatnonzero(layout.freed() & ~layout.leaving).tolist()
        gain = {node: len(self._homes[node]) for node in freed}
        kept.sort(key=lambda node: cost[node])
        freed.sort(key=lambda node: -gain[node])
        pairs = product(kept[:_SHORTLIST], freed[:_SHORTLIST])
        promising = [pair for pair in pairs if cost[pair[0]] < gain[pair[1]]]
        return sorted(promising, key=lambda pair: cost[pair[0]] - gain[pair[1]])

    def _exchange(self, kept: int, freed: int) -> bool:
        layout, before = self._layout, self._layout.state()
        moves = len(self._absent(kept)) + len(self._absent(freed))
        layout.cluster.staying[freed] = True
        for profile in self._homes[freed]:
            if not (profile.ties.anchors or profile.ties.follows):
                hosts = (n for n, here in enumerate(layout.residents) if profile in here)
                host = next((n for n in (kept, *hosts) if profile in self._guests(n)), None)
                if host is not None:
                    layout.try_steps([(profile, host, freed)])
        if (
            (self._rearrange or not self._absent(freed))
            and layout.may_free(kept)
            and Evacuator(layout).evacuate(kept) is not None
            and len(self._absent(kept)) + len(self._absent(freed)) < moves
        ):
            return True
        layout.restore(before)
        return False
