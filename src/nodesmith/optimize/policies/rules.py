"""A ContainerVerticalScale's settings as numbers: millicores, bytes, seconds and percent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from nodesmith.errors import InputError
from nodesmith.optimize.api.policy import Amount, VerticalSettings
from nodesmith.optimize.kept_sizes import RESOURCES
from nodesmith.optimize.workloads import whole_amounts

DAY, MIB = 86_400, 2**20
UNBOUNDED = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Bounds:
    low: int = 1
    high: int = UNBOUNDED
    recommend_below: bool = False
    recommend_above: bool = False

    def stop(self, current: int, wanted: int) -> int:
        """Go towards `wanted` as far as is allowed. What is outside may stay, or come closer."""
        return min(max(wanted, min(self.low, current)), max(self.high, current))

    def __and__(self, other: "Bounds") -> "Bounds":
        return Bounds(max(self.low, other.low), min(self.high, other.high))

    @property
    def for_recommendations(self) -> "Bounds":
        return Bounds(
            1 if self.recommend_below else self.low,
            UNBOUNDED if self.recommend_above else self.high,
        )


@dataclass(frozen=True)
class ResourceRules:
    increment: int
    rate: str = "high"
    request: Bounds = Bounds()
    limit: Bounds = Bounds()

    @cached_property
    def for_recommendations(self) -> "ResourceRules":
        request, limit = self.request.for_recommendations, self.limit.for_recommendations
        return replace(self, request=request, limit=limit)


@dataclass(frozen=True, slots=True)
class Rules:
    percentile: float
    least_history: float
    days: int
    throttling_tolerance: float
    resources: Mapping[str, ResourceRules]


@lru_cache(maxsize=8)
def unbound_rules(least_history: float = 0) -> Rules:
    """For a container that no policy binds."""
    return Rules(99, least_history, 8, 20, {"cpu": ResourceRules(1), "memory": ResourceRules(MIB)})


@lru_cache(maxsize=1024)
def read_rules(settings: VerticalSettings) -> Rules:
    """Raise InputError, naming the field, for settings that make no sense."""
    period = settings.observation_period
    return Rules(
        percentile=float(settings.aggressiveness.removeprefix("p").replace("_", ".")),
        least_history=0 if period.min == "none" else int(period.min[:-1]) * DAY,
        days=int(period.max[:-1]),
        throttling_tolerance=int(settings.cpu_throttling_tolerance[:-1]),
        resources={resource: _resource_rules(settings, resource) for resource in RESOURCES},
    )


def _resource_rules(settings: VerticalSettings, resource: str) -> ResourceRules:
    def read(amount: Amount, path: str, least: int = 0) -> int:
        try:
            whole = whole_amounts({resource: amount})[resource]
        except InputError as error:
            raise InputError(f"spec.settings.{path}: {error}") from None
        if whole < least:
            raise InputError(f"spec.settings.{path} is {amount}: give an amount above 0")
        return max(min(whole, UNBOUNDED), 1)

    limit, request = getattr(settings.limits, resource), getattr(settings.requests, resource)
    low = read(limit.min, f"limits.{resource}.min")
    high = read(limit.max, f"limits.{resource}.max", 1)
    if low > high:
        raise InputError(
            f"spec.settings.limits.{resource}: min ({limit.min}) is above max ({limit.max})"
        )
    least_request = read(request.min, f"requests.{resource}.min")
    return ResourceRules(
        increment=read(getattr(settings.increments, resource), f"increments.{resource}", 1),
        rate=settings.rate_of_resize,
        request=Bounds(least_request, recommend_below=request.recommend_below_min),
        limit=Bounds(low, high, limit.recommend_below_min, limit.recommend_above_max),
    )
