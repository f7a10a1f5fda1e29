"""Keeps a resize to what the namespace's LimitRanges admit. No I/O."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from nodesmith.kube.quantity import parse_quantity
from nodesmith.optimize.kinds.neighbours import LimitRangeItem
from nodesmith.optimize.policies.rules import UNBOUNDED, Bounds, ResourceRules
from nodesmith.optimize.proposals.steps import Need, Pair, next_step
from nodesmith.optimize.workloads import whole_amounts


def admitted_step(
    resource: str, current: Pair, need: Need, rules: ResourceRules, ranges: Sequence[LimitRangeItem]
) -> Pair:
    """Like `next_step`. Where no step is admitted, return `current`."""
    items = [item for item in ranges if item.type == "Container"]
    for item in items:
        bounds = _bounds(item, resource)
        rules = replace(rules, request=rules.request & bounds, limit=rules.limit & bounds)
    step = next_step(current, need, rules)
    if step == current:
        return current
    for item in items:
        if (ratio := _ratio(item, resource)) and step.request:
            step = Pair(max(step.request, math.ceil(step.limit / ratio)), step.limit)
    keeps_class = (step.request == step.limit) == (current.request == current.limit)
    return step if keeps_class and all(_admits(item, resource, step) for item in items) else current


def pod_is_admitted(resource: str, pairs: Iterable[Pair], ranges: Sequence[LimitRangeItem]) -> bool:
    total = Pair(*map(sum, zip(*pairs, strict=True)))
    return all(_admits(item, resource, total) for item in ranges if item.type == "Pod")


def _bounds(item: LimitRangeItem, resource: str) -> Bounds:
    low, high = whole_amounts(item.min), whole_amounts(item.max)
    return Bounds(low.get(resource, 1), high.get(resource, UNBOUNDED))


def _ratio(item: LimitRangeItem, resource: str) -> Fraction:
    return Fraction(parse_quantity(item.max_limit_request_ratio.get(resource, 0)).milli_value, 1000)


def _admits(item: LimitRangeItem, resource: str, pair: Pair) -> bool:
    bounds, ratio = _bounds(item, resource), _ratio(item, resource)
    return all(bounds.low <= amount <= bounds.high for amount in pair if amount) and (
        not ratio or pair.limit <= ratio * pair.request
    )
