"""Turbonomic's policy kinds, with a status of ours.

Its CRDs default only whole blocks, so every leaf has its default here.
"""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from nodesmith.kube.meta import Condition, Model, Object, Resource
from nodesmith.optimize.api.action import Mode

_API_VERSION = "policy.turbonomic.io/v1alpha1"

Amount = int | str
_Replicas = Annotated[int, Meta(ge=1, le=10_000)]


class PolicyStatus(Model):
    conditions: Annotated[tuple[Condition, ...], Meta(description="Valid.")] = ()


class Behavior(Model):
    """What may be done: by default Manual, that is, after approval."""

    resize: Annotated[Mode, Meta(description="For ContainerVerticalScale.")] = "Manual"
    scale_up: Annotated[Mode, Meta(description="For SLOHorizontalScale.")] = "Manual"
    scale_down: Annotated[Mode, Meta(description="For SLOHorizontalScale.")] = "Manual"


class CpuLimitBounds(Model):
    """By default from 500m to 64, with recommendations above."""

    min: Amount = "500m"
    max: Amount = 64
    recommend_below_min: bool = False
    recommend_above_max: bool = True


class MemoryLimitBounds(Model):
    """By default from 10M to 104857M, with recommendations below and above."""

    min: Amount = "10M"
    max: Amount = "104857M"
    recommend_below_min: bool = True
    recommend_above_max: bool = True


class CpuRequestBounds(Model):
    """By default from 10m."""

    min: Amount = "10m"
    recommend_below_min: bool = False


class MemoryRequestBounds(Model):
    """By default from 10M, with recommendations below."""

    min: Amount = "10M"
    recommend_below_min: bool = True


class LimitBounds(Model):
    cpu: CpuLimitBounds = CpuLimitBounds()
    memory: MemoryLimitBounds = MemoryLimitBounds()


class RequestBounds(Model):
    cpu: CpuRequestBounds = CpuRequestBounds()
    memory: MemoryRequestBounds = MemoryRequestBounds()


class Increments(Model):
    """Targets are rounded up to these: by default 100m and 128M."""

    cpu: Amount = "100m"
    memory: Amount = "128M"


class ObservationPeriod(Model):
    min: Annotated[
        Literal["none", "1d", "3d", "7d"], Meta(description="The history that a resize needs: 1d.")
    ] = "1d"
    max: Annotated[
        Literal["7d", "30d", "90d"], Meta(description="How far back usage counts: 30d.")
    ] = "30d"


class VerticalSettings(Model):
    aggressiveness: Annotated[
        Literal["p90", "p95", "p99", "p99_1", "p99_5", "p99_9", "p100"],
        Meta(description="The percentile of CPU samples and of daily memory peaks: p99."),
    ] = "p99"
    observation_period: ObservationPeriod = ObservationPeriod()
    increments: Increments = Increments()
    cpu_throttling_tolerance: Annotated[
        str,
        Meta(pattern=r"^([0-6]?[0-9]|70)%$", description="Beyond it, a CPU limit is raised: 20%."),
    ] = "20%"
    rate_of_resize: Annotated[
        Literal["low", "medium", "high"],
        Meta(description="One increment, a quarter of the gap or, by default, all of it."),
    ] = "high"
    limits: LimitBounds = LimitBounds()
    requests: RequestBounds = RequestBounds()


class VerticalSpec(Model):
    settings: VerticalSettings = VerticalSettings()
    behavior: Behavior = Behavior()


class ContainerVerticalScale(Object):
    """How to size the containers that a PolicyBinding names."""

    resource: ClassVar = Resource(
        _API_VERSION, "ContainerVerticalScale", "containerverticalscales", namespaced=True
    )
    spec: VerticalSpec = VerticalSpec()
    status: PolicyStatus = PolicyStatus()


DEFAULT_OBJECTIVES = {
    "ResponseTime": 2000,
    "ServiceTime": 2000,
    "QueuingTime": 2000,
    "ConcurrentQueries": 50,
    "Transaction": 10,
    "LLMCache": 70,
}


class Objective(Model):
    name: Annotated[str, Meta(description=f"One of {', '.join(DEFAULT_OBJECTIVES)}.")]
    value: Annotated[Any, Meta(description="A number above 0.")]


class HorizontalSpec(Model):
    min_replicas: Annotated[_Replicas, Meta(description="By default 1.")] = 1
    max_replicas: Annotated[_Replicas, Meta(description="By default 10.")] = 10
    objectives: Annotated[
        tuple[Objective, ...], Meta(min_length=1, description="By default all six.")
    ] = tuple(Objective(name=name, value=value) for name, value in DEFAULT_OBJECTIVES.items())
    behavior: Behavior = Behavior()


class SLOHorizontalScale(Object):
    """How many replicas to give the workloads behind the Services that a PolicyBinding names."""

    resource: ClassVar = Resource(
        _API_VERSION, "SLOHorizontalScale", "slohorizontalscales", namespaced=True
    )
    spec: HorizontalSpec = HorizontalSpec()
    status: PolicyStatus = PolicyStatus()


class PolicyReference(Model):
    kind: Literal["ContainerVerticalScale", "SLOHorizontalScale"]
    name: str


class BindingTarget(Model):
    api_version: Annotated[str, Meta(description="Not matched.")] = ""
    kind: Annotated[str, Meta(description="Deployment, StatefulSet or DaemonSet; or Service.")]
    name: Annotated[str, Meta(description="An unanchored regular expression.")]
    container: Annotated[str, Meta(description="Likewise. ContainerVerticalScale needs it.")] = ""


class BindingSpec(Model):
    policy_ref: PolicyReference
    targets: Annotated[tuple[BindingTarget, ...], Meta(min_length=1)]


class PolicyBinding(Object):
    """Applies a policy to workloads or Services, all in its own namespace."""

    resource: ClassVar = Resource(_API_VERSION, "PolicyBinding", "policybindings", namespaced=True)
    spec: BindingSpec | None = None
    status: PolicyStatus = PolicyStatus()


Policy = ContainerVerticalScale | SLOHorizontalScale
KINDS = (ContainerVerticalScale, SLOHorizontalScale, PolicyBinding)
