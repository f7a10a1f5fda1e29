"""How large each of a deployment's sets should be next.

A step never adds a machine that would take the pool, terminating machines included, above its
ceiling, and never takes an available machine from a pool that is at its floor. Both hold for any
part of a step, so the operator may stop between two writes, and nothing needs remembering.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodesmith.machines.api import Machine
from nodesmith.machines.pools.limits import Limits, Method
from nodesmith.machines.pools.members import FIRST_TO_GO, IsAvailable, priority_of
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.pools.tally import Tally, tally_of


@dataclass(frozen=True, slots=True)
class Step:
    # Every set's replicas, by name.
    sizes: Mapping[str, int]
    reason: str
    # Unavailable machines to delete first, since their sets would choose available ones.
    discards: Sequence[Machine] = ()


def next_step(pool: Pool, is_available: IsAvailable) -> Step:
    tallies = {found.name: tally_of(pool, found, is_available) for found in pool.sets}
    discards: list[Machine] = []
    if pool.growing is None:
        reason = "there is no set to scale"
    else:
        new = tallies[pool.growing.name]
        old = [tally for tally in tallies.values() if tally is not new]
        reason = _advance(pool, new, old, discards)
    return Step({name: tally.replicas for name, tally in tallies.items()}, reason, discards)


def _advance(pool: Pool, new: Tally, old: list[Tally], discards: list[Machine]) -> str:
    limits, is_paused = pool.limits, pool.deployment.spec.paused
    if not any(tally.footprint for tally in old):
        new.resize(limits.replicas)
        return "to match the deployment"
    if limits.method is Method.IN_PLACE:
        # A machine that is made now should not need an update.
        for tally in old:
            tally.resize(len(tally.seats))
    new.resize(min(new.replicas, limits.replicas))
    if limits.method is Method.RECREATE and not is_paused:
        for tally in old:
            tally.resize(0)
        return "old machines go before new ones come"
    everyone = [*old, new]
    alone = sum(bool(tally.replicas) for tally in everyone) == 1
    if _shed(everyone, limits.replicas if is_paused and alone else limits.ceiling, limits):
        return "the deployment has shrunk"
    total = sum(tally.replicas for tally in everyone)
    room = limits.ceiling - sum(tally.footprint for tally in everyone)
    growth = min(room, limits.replicas - (total if is_paused else new.replicas))
    if growth > 0:
        new.resize(new.replicas + growth)
        return f"the pool may have {limits.ceiling} machines"
    if is_paused:
        return "the deployment is paused"
    if limits.method is Method.IN_PLACE and new.replicas < limits.replicas:
        return "machines change sets as they are updated in place"
    discards += _retire(new, old, limits)
    return f"the pool must keep {limits.floor} available"


def _shed(tallies: list[Tally], allowed: int, limits: Limits) -> bool:
    """Shrink the sets to `allowed` in all, in proportion as far as the floor lets them."""
    total = sum(tally.replicas for tally in tallies)
    if total <= allowed:
        return False
    shares = {tally.name: tally.replicas * allowed / total for tally in tallies}
    spare = sum(tally.serving for tally in tallies) - limits.floor

    def claim_to_stay(tally: Tally) -> tuple[bool, bool, float]:
        seat = tally.next_to_go
        is_chosen = seat is not None and priority_of(seat.machine) <= FIRST_TO_GO
        is_needed = tally.next_cost > max(0, spare) or (seat is not None and seat.is_protected)
        return not is_chosen, is_needed, shares[tally.name] - tally.replicas

    for tally in tallies:
        # Seats beyond any share are empty, and a mistyped count may have made billions of them.
        tally.resize(min(tally.replicas, max(allowed, len(tally.seats))))
    for _ in range(sum(tally.replicas for tally in tallies) - allowed):
        tally = min((tally for tally in tallies if tally.replicas), key=claim_to_stay)
        spare -= tally.next_cost
        tally.resize(tally.replicas - 1)
    return True


def _retire(new: Tally, old: list[Tally], limits: Limits) -> list[Machine]:
    """Shrink old sets, the oldest first: by what is unavailable, then by what can be spared."""
    # Old machines that are unavailable may yet recover, so they too go only as new ones arrive.
    budget = sum(tally.replicas for tally in old) + new.serving - limits.floor
    spare = sum(tally.serving for tally in (new, *old)) - limits.floor
    for allowance in (0, max(0, spare)):
        affordable = allowance
        for tally in old:
            while budget > 0 and tally.replicas and tally.next_cost <= affordable:
                affordable -= tally.next_cost
                budget -= 1
                tally.resize(tally.replicas - 1)
    discards = []
    for tally in old:
        idle = [seat for seat in reversed(tally.seats) if not (seat.serves or seat.is_protected)]
        for seat in idle[: max(0, budget)]:
            discards.append(seat.machine)
            tally.seats.remove(seat)
            tally.replicas -= 1
            budget -= 1
    return discards
