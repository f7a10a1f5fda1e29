"""Room in the budgets, and whose turn it is to have it. No I/O.

Waiters that nothing tells apart form a lane. Lanes take turns: one that is served goes to the back.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from nodesmith.disruption.api import MAX_PERMITS, MAX_WAITING, Vacancy
from nodesmith.disruption.census import Census
from nodesmith.disruption.policy.budget import Waiter
from nodesmith.runtime.conditions import name_some

# How long a turn is kept for a lane. Nobody has to show that it is alive before then.
PATIENCE = timedelta(minutes=1)
MAX_PER_LANE = 10


class Lane(NamedTuple):
    area: str
    budgets: tuple[str, ...]
    # Its nodes are unhealthy or cordoned, so they count already.
    is_absent: bool


def lane_of(census: Census, node: str, holder: str) -> Lane:
    member = census.member(node)
    return Lane(holder.partition("/")[0], member.budgets, bool(member.absence))


class _Room(NamedTuple):
    """What one budget offers, before any permit is counted."""

    closure: str
    allowed: int
    lost: int

    def spare(self, lane: Lane) -> int:
        """Nodes that count already add nothing, but may have pods, so they too take turns."""
        return self.allowed - (0 if lane.is_absent else self.lost)


class Line:
    """The waiters at one moment. Its cost depends on them and the permits, not on the nodes."""

    def __init__(
        self,
        census: Census,
        permitted: Collection[str],
        waiting: Iterable[Waiter],
        at: datetime,
        vacancies: Iterable[Vacancy] = (),
    ) -> None:
        self._census = census
        self._at = at
        self._is_ledger_full = len(permitted) >= MAX_PERMITS
        self._permits: Counter[str] = Counter()
        self._permits_of_absent: Counter[str] = Counter()
        for member in map(census.member, permitted):
            for name in member.budgets:
                self._permits[name] += 1
                self._permits_of_absent[name] += bool(member.absence)
        # While its Node is there, that is what counts.
        self.vacancies = [each for each in vacancies if not census.knows(each.node)]
        self._vacant = Counter(name for each in self.vacancies for name in each.budgets)
        self._rooms: dict[str, _Room] = {}
        self.lanes: dict[Lane, list[Waiter]] = {}
        for each in waiting:
            self.lanes.setdefault(lane_of(census, each.node, each.holder), []).append(each)
        self._due: set[Lane] = set()
        self._promised: Counter[str] = Counter()
        for lane in self.lanes:
            if self._has_room(lane):
                self._due.add(lane)
            # Room is kept for it in each budget, or it might never find all of them free at once.
            if self._waits_only_for_permits(lane):
                for name in lane.budgets:
                    self._promised[name] += 1

    def out(self, budget: str) -> int:
        """Count the policy's nodes that are absent, unreplaced or have a permit, each once."""
        return self._room(budget).lost + self._permits[budget]

    def refusal(self, lane: Lane) -> str:
        """It names no node and no count, or all waiters' statuses would change at each turn."""
        if lane in self._due if lane in self.lanes else self._has_room(lane):
            return ""
        return self._closure(lane) or (
            f"waiting for room in the disruption budget of NodePolicy {name_some(lane.budgets)}: "
            "see `kubectl describe nodepolicy`"
        )

    def has_place(self, lane: Lane) -> bool:
        """Whether one more can be listed. Half of the places are kept for each lane's first."""
        listed = sum(map(len, self.lanes.values()))
        if lane not in self.lanes:
            return listed < MAX_WAITING
        return listed < MAX_WAITING // 2 and len(self.lanes[lane]) < MAX_PER_LANE

    def joined(self, waiter: Waiter) -> tuple[Waiter, ...]:
        """Return the waiters with this one listed, or with its entry brought up to date."""
        lane = lane_of(self._census, waiter.node, waiter.holder)
        members = [
            replace(waiter, since=each.since, called=each.called) if _same(each, waiter) else each
            for each in self.lanes.get(lane, ())
        ]
        if self.has_place(lane) and not any(_same(each, waiter) for each in members):
            members.append(replace(waiter, called=members[0].called if members else None))
        return _flat((self.lanes | {lane: members}).values())

    def served(self, lane: Lane) -> tuple[Waiter, ...]:
        """Return the waiters after a grant to this lane."""
        others = [members for each, members in self.lanes.items() if each != lane]
        return _flat([*others, [replace(each, called=None) for each in self.lanes.get(lane, ())]])

    def called(self) -> tuple[Waiter, ...]:
        """Return the waiters with turns that have come marked, and without those who let one pass.

        A mark stays for its whole time, so that processes whose caches differ do not fight over it.
        """
        return _flat(self._called(lane, members) for lane, members in self.lanes.items())

    def next_change(self, others: Iterable[Lane] = ()) -> datetime | None:
        """Return when time alone may change something for the listed lanes, or these others."""
        budgets = {name for lane in (*self.lanes, *others) for name in lane.budgets}
        times = [self._census.groups[name].opening(self._at).until for name in budgets]
        times += [each.called + PATIENCE for each, *_ in self.lanes.values() if each.called]
        return min(filter(None, times), default=None)

    def _called(self, lane: Lane, members: list[Waiter]) -> Iterator[Waiter]:
        called, is_due = members[0].called, lane in self._due
        if called is None:
            called = self._at if is_due else None
        # A mark from the far future is another clock's, and must not hold the line until then.
        elif abs(self._at - called) >= PATIENCE:
            if is_due:
                return
            called = None
        for each in members:
            yield each if each.called == called else replace(each, called=called)

    def _has_room(self, lane: Lane) -> bool:
        # Permits that the ledger cannot list would be hidden from other holders.
        if lane.budgets and self._is_ledger_full:
            return False
        for name in lane.budgets:
            room = self._room(name)
            if room.closure or room.spare(lane) <= self._permits[name] + self._promised[name]:
                return False
        return True

    def _waits_only_for_permits(self, lane: Lane) -> bool:
        rooms = map(self._room, lane.budgets)
        return all(not room.closure and room.spare(lane) > 0 for room in rooms)

    def _closure(self, lane: Lane) -> str:
        return next(filter(None, (self._room(name).closure for name in lane.budgets)), "")

    def _room(self, budget: str) -> _Room:
        """Worked out once, since every lane asks and a closure has to read the windows."""
        if budget not in self._rooms:
            group = self._census.groups[budget]
            lost = len(group.absent) - self._permits_of_absent[budget] + self._vacant[budget]
            self._rooms[budget] = _Room(group.closure(self._at), group.allowed, lost)
        return self._rooms[budget]


def _same(one: Waiter, other: Waiter) -> bool:
    return (one.node, one.holder) == (other.node, other.holder)


def _flat(lanes: Iterable[Iterable[Waiter]]) -> tuple[Waiter, ...]:
    return tuple(waiter for members in lanes for waiter in members)
