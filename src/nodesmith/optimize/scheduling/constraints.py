"""A pod's hard constraints, and what among them is beyond this model."""

from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from nodesmith.errors import InputError
from nodesmith.kube.meta import Labels, Model
from nodesmith.kube.selectors import LabelSelector, Requirement
from nodesmith.optimize.kinds.pod import DEFAULT_SCHEDULER, PodSpec

_T = TypeVar("_T")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeTerm(Model):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Model):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class PodTerm(Model):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class SpreadRule(Model):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class _NodeAffinity(Model):
    required: NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: Any = msgspec.field(default=None, name=_PREFERRED)


class _PodAffinity(Model):
    required: tuple[PodTerm, ...] = msgspec.field(default=(), name=_REQUIRED)
    preferred: Any = msgspec.field(default=None, name=_PREFERRED)


class _Affinity(Model):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


@dataclass(frozen=True, slots=True)
class Constraints:
    nodes: NodeSelector | None
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[SpreadRule, ...]
    # The first field that may be a constraint too.
    unknown: str


def read_constraints(spec: PodSpec) -> Constraints:
    """Raise InputError for what the API server would refuse."""
    affinity, unknown = read_part(spec.affinity, _Affinity, "spec.affinity")
    spread = []
    for given in spec.topology_spread_constraints:
        if given.get("whenUnsatisfiable") != "ScheduleAnyway":
            rule, strange = read_part(given, SpreadRule, "spec.topologySpreadConstraints")
            spread.append(rule)
            unknown = unknown or strange or _unknown_choice(rule)
    return Constraints(
        affinity.node_affinity.required,
        affinity.pod_affinity.required,
        affinity.pod_anti_affinity.required,
        tuple(spread),
        unknown,
    )


def read_part(given: Any, shape: type[_T], path: str) -> tuple[_T, str]:
    """Return plain JSON as `shape`, and the path of a field that `shape` does not have."""
    given = _without_nulls(given)
    try:
        part = msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
    return part, _unknown_field(given, part, path)


def beyond_the_model(spec: PodSpec) -> str:
    """Say what else decides where the pod runs, if anything does."""
    if spec.scheduler_name != DEFAULT_SCHEDULER:
        return f"is placed by the scheduler {spec.scheduler_name}"
    if spec.workload_ref or spec.scheduling_group:
        return "is scheduled as one of a group"
    if spec.scheduling_gates:
        return "has a scheduling gate"
    for toleration in spec.tolerations:
        if toleration.operator not in ("", "Equal", "Exists"):
            return f"has a toleration with the unknown operator {toleration.operator}"
    return ""


def narrowed(
    selector: LabelSelector, labels: Labels, same: tuple[str, ...], other: tuple[str, ...] = ()
) -> LabelSelector:
    """Apply `matchLabelKeys` and `mismatchLabelKeys`. It does no harm if the server has too."""
    added = [
        Requirement(key=key, operator=operator, values=(labels[key],))
        for operator, keys in (("In", same), ("NotIn", other))
        for key in keys
        if key in labels
    ]
    return LabelSelector(
        match_labels=selector.match_labels, match_expressions=(*selector.match_expressions, *added)
    )


def _unknown_choice(rule: SpreadRule) -> str:
    policies = {rule.node_affinity_policy, rule.node_taints_policy}
    is_known = rule.when_unsatisfiable == "DoNotSchedule" and policies <= {"Honor", "Ignore"}
    return "" if is_known else "a policy in spec.topologySpreadConstraints"


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _unknown_field(given: Any, part: object, path: str) -> str:
    if isinstance(part, tuple):
        inner = [(each, read, path) for each, read in zip(given, part, strict=True)]
    elif isinstance(part, msgspec.Struct):
        names = dict(zip(part.__struct_encode_fields__, part.__struct_fields__, strict=True))
        if unknown := given.keys() - names.keys():
            return f"{path}.{min(unknown)}"
        inner = [(each, getattr(part, names[key]), f"{path}.{key}") for key, each in given.items()]
    else:
        return ""
    return next(filter(None, (_unknown_field(*each) for each in inner)), "")
