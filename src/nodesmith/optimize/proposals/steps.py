"""The next request and limit of one resource of one container. No I/O.

A value that is not set stays so, a request that equals its limit goes on equalling it, and one
below it stays below. So no step can change a pod's QoS class, whatever else is in the pod.
"""

from dataclasses import dataclass
from typing import NamedTuple

from nodesmith.optimize.policies.rules import Bounds, ResourceRules


class Pair(NamedTuple):
    """In millicores or bytes. Zero stands for a value that is not set."""

    request: int = 0
    limit: int = 0


@dataclass(frozen=True, slots=True)
class Need:
    # None while there is too little history, when nothing may shrink.
    usual: Pair | None = None
    # What it must have at once, whatever the rate.
    urgent: Pair = Pair()  # noqa: RUF009


def round_up(amount: int, increment: int) -> int:
    return max(-(-amount // increment), 1) * increment


def next_step(current: Pair, need: Need, rules: ResourceRules) -> Pair:
    usual, urgent, increment = need.usual, need.urgent, rules.increment
    if current.request == current.limit:
        wanted = max(usual) if usual else None
        both = _approach(current.limit, wanted, max(urgent), rules.request & rules.limit, rules)
        return Pair(both, both)
    wanted = usual.request if usual else None
    # Without a limit, only the request can make room.
    at_once = urgent.request if current.limit else max(urgent)
    request = _approach(current.request, wanted, at_once, rules.request, rules)
    if usual and current.request:
        wanted = max(usual.limit, round_up(max(usual.request, at_once), increment) + increment)
    elif usual:
        wanted = usual.limit
    limit = _approach(current.limit, wanted, urgent.limit, rules.limit, rules)
    # The rate or a bound may hold one of them back, and then the other waits for it.
    if 0 < limit <= request:
        limit = max(limit, min(current.limit, request + increment))
    if 0 < limit <= request:
        request = max(min(current.request, request), limit - increment)
    return Pair(request, limit)


def _approach(
    current: int, wanted: int | None, urgent: int, bounds: Bounds, rules: ResourceRules
) -> int:
    if not current:
        return 0
    increment, reached = rules.increment, current
    if wanted is not None:
        gap = round_up(max(wanted, urgent), increment) - current
        steps = {"low": increment, "medium": round_up(-(-abs(gap) // 4), increment)}
        step = min(steps.get(rules.rate, abs(gap)), abs(gap))
        reached += step if gap > 0 else -step
    if urgent > current:
        reached = max(reached, round_up(urgent, increment))
    return bounds.stop(current, reached)
