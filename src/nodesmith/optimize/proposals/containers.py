"""What one container should be resized to, and how far that is allowed. No I/O."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nodesmith.optimize.api.action import Size
from nodesmith.optimize.kinds.neighbours import HorizontalPodAutoscaler, LimitRangeItem
from nodesmith.optimize.modes import Allowance, may_run, most_cautious
from nodesmith.optimize.policies.bindings import Vertical
from nodesmith.optimize.policies.rules import MIB, ResourceRules, unbound_rules
from nodesmith.optimize.proposals.limit_ranges import admitted_step
from nodesmith.optimize.proposals.needs import by_estimator, by_rules
from nodesmith.optimize.proposals.pairs import Pairs, pairs_of
from nodesmith.optimize.proposals.steps import Pair, round_up

if TYPE_CHECKING:
    from nodesmith.optimize.usage.history import History

# An estimate is worth showing if it is off by both this share and this amount.
_NOTABLE_SHARE = 0.1
_NOTABLE_AMOUNT = {"cpu": 10, "memory": 16 * MIB}


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What holds for all containers of a workload."""

    ceiling: Allowance
    # For the containers that no policy binds.
    unbound: Allowance
    ranges: Sequence[LimitRangeItem]
    scalers: Collection[HorizontalPodAutoscaler]
    # In seconds, where no policy says.
    least_history: float
    now: float


@dataclass(frozen=True, slots=True)
class Option:
    allowance: Allowance
    after: Pairs


@dataclass(frozen=True, slots=True)
class ContainerAdvice:
    name: str
    current: Size
    # The requests that its history asks for, before any rate or bound. None with too little.
    cpu_millis: int | None
    memory_bytes: int | None
    evidence: tuple[str, ...]
    # What its policy lets happen, and then what can only be recommended. Either may be missing.
    options: tuple[Option, ...]
    # It was killed for lack of memory, and has not been given enough since.
    is_urgent: bool


def advise_container(
    name: str, size: Size, history: "History", policy: Vertical | None, around: Surroundings
) -> ContainerAdvice:
    current = pairs_of(size)
    rules = policy.rules if policy else unbound_rules(around.least_history)
    needs = (
        by_rules(history, rules, around.now)
        if policy
        else by_estimator(history, current, rules, around.now)
    )
    scaled = {r: hpa.name for r in current for hpa in around.scalers if hpa.scales_on(r, name)}
    is_urgent = "memory" not in scaled and (
        0 < max(current["memory"]) < needs.resources["memory"].urgent.limit
    )

    def step(resource: str, rules: ResourceRules) -> Pair:
        has = current[resource]
        if resource in scaled:
            return has
        pair = admitted_step(resource, has, needs.resources[resource], rules, around.ranges)
        if policy:
            return pair
        # Rounding alone is no reason to raise a limit.
        if pair.request < has.limit < pair.limit == round_up(has.limit, rules.increment):
            pair = Pair(pair.request, has.limit)
        is_shown = _is_notable(resource, has, pair) or (is_urgent and resource == "memory")
        return pair if is_shown else has

    def request(resource: str) -> int | None:
        need = needs.resources[resource]
        amount = max(need.usual.request, need.urgent.request) if need.usual else need.urgent.limit
        known = need.usual or amount
        return round_up(amount, rules.resources[resource].increment) if known else None

    within = {r: step(r, each) for r, each in rules.resources.items()}
    beyond = {r: step(r, each.for_recommendations) for r, each in rules.resources.items()}
    allowance = most_cautious(policy.allowance if policy else around.unbound, around.ceiling)
    left_alone = (
        f"{r} stays: HorizontalPodAutoscaler {hpa} scales on it" for r, hpa in scaled.items()
    )
    return ContainerAdvice(
        name,
        size,
        request("cpu"),
        request("memory"),
        (*needs.evidence, *left_alone),
        _options(allowance, current, within, beyond),
        is_urgent,
    )


def _options(
    allowance: Allowance, current: Pairs, within: Pairs, beyond: Pairs
) -> tuple[Option, ...]:
    if not may_run(allowance.mode):
        is_shown = allowance.mode == "Recommend" and beyond != current
        return (Option(allowance, beyond),) if is_shown else ()
    options = [Option(allowance, within)] if within != current else []
    if beyond not in (within, current):
        outside = Allowance("Recommend", f"beyond the bounds of {allowance.reason}")
        options.append(Option(outside, beyond))
    return tuple(options)


def _is_notable(resource: str, current: Pair, after: Pair) -> bool:
    return any(
        abs(new - old) >= max(_NOTABLE_SHARE * old, _NOTABLE_AMOUNT[resource])
        for old, new in zip(current, after, strict=True)
    )
