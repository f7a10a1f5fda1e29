"""Sizes as numbers, and back."""

from collections.abc import Mapping

from nodesmith.kube.quantity import Format, Quantity
from nodesmith.optimize.api.action import Size
from nodesmith.optimize.kept_sizes import RESOURCES
from nodesmith.optimize.proposals.steps import Pair
from nodesmith.optimize.workloads import whole_amounts

Pairs = Mapping[str, Pair]


def pairs_of(size: Size) -> Pairs:
    requests, limits = whole_amounts(size.requests), whole_amounts(size.limits)
    return {each: Pair(requests.get(each, 0), limits.get(each, 0)) for each in RESOURCES}


def resized(size: Size, before: Pairs, after: Pairs) -> Size:
    """What does not change keeps its spelling."""
    requests, limits = dict(size.requests), dict(size.limits)
    for resource, old in before.items():
        for amounts, was, now in zip((requests, limits), old, after[resource], strict=True):
            if was != now:
                amounts[resource] = _quantity(resource, now)
    return Size(requests=requests, limits=limits)


def _quantity(resource: str, amount: int) -> str:
    if resource == "cpu":
        return str(Quantity.from_milli_value(amount))
    form = Format.BINARY_SI if amount % 10**6 else Format.DECIMAL_SI
    return str(Quantity.from_value(amount, form))
