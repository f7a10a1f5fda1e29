"""What is wrong with a set or a deployment. Each problem begins with its field."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from nodesmith.errors import InputError
from nodesmith.kube.duration import parse_duration
from nodesmith.kube.selectors import LabelSelector, check_label_key, check_label_value
from nodesmith.machines import names
from nodesmith.machines.api.machine import MachineSpec, TemplateMetadata
from nodesmith.machines.api.sets import MachineDeployment, MachineDeploymentSpec, MachineSet
from nodesmith.machines.pools.limits import Method, limits_of

_T = TypeVar("_T")

_MAX_COUNT = 2**31 - 1
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# We change these labels, so a pool that selected by one would lose its members and make more.
_OUR_LABELS = (names.NODE_LABEL, names.FREEZE_LABEL, names.UPDATE_RESULT, names.SCALE_UP_DISABLED)


def problems_of(pool: MachineSet | MachineDeployment, *, has_nodes: bool = True) -> list[str]:
    spec = pool.spec
    problems = [
        *_counts(
            replicas=spec.replicas,
            minReadySeconds=spec.min_ready_seconds,
            autoPreserveFailedMachineMax=spec.auto_preserve_failed_machine_max,
        ),
        *_selector(pool),
        *_metadata("spec.template.metadata", spec.template.metadata),
        *_machine(spec.template.spec),
    ]
    problems += [
        f"spec.template.metadata.labels: remove {key!r}, which nodesmith sets"
        for key in _OUR_LABELS
        if key in spec.template.metadata.labels
    ]
    if isinstance(spec, MachineDeploymentSpec):
        problems += _rollout(spec, has_nodes)
    return problems


def _selector(pool: MachineSet | MachineDeployment) -> Iterator[str]:
    selector = pool.spec.selector
    if selector.is_empty:
        yield "spec.selector: an empty one selects every machine; give it a label of the template"
    elif malformed := list(_check("spec.selector", LabelSelector.validate, selector)):
        yield from malformed
    elif not selector.matches(pool.spec.template.metadata.labels):
        yield "spec.selector: it must match spec.template.metadata.labels"
    ours = {*_OUR_LABELS}
    if isinstance(pool, MachineDeployment):
        ours.add(names.TEMPLATE_HASH_LABEL)
    tested = {*selector.match_labels, *(test.key for test in selector.match_expressions)}
    for key in sorted(tested & ours):
        yield f"spec.selector: nodesmith sets the label {key!r}, so select by another"


def _metadata(field: str, metadata: TemplateMetadata) -> Iterator[str]:
    for key, value in sorted(metadata.labels.items()):
        yield from _check(f"{field}.labels", check_label_key, key)
        yield from _check(f"{field}.labels", check_label_value, value)
    for key in sorted(metadata.annotations):
        yield from _check(f"{field}.annotations", check_label_key, key.lower())


def _machine(spec: MachineSpec) -> Iterator[str]:
    field = "spec.template.spec"
    reference = spec.machine_class
    if not reference.name:
        yield f"{field}.class.name: name a MachineClass"
    if not reference.kind:
        yield f"{field}.class.kind: set it to MachineClass"
    if spec.provider_id:
        yield f"{field}.providerID: remove it, since machines cannot share a VM"
    durations = {
        "creationTimeout": spec.creation_timeout,
        "healthTimeout": spec.health_timeout,
        "drainTimeout": spec.drain_timeout,
        "inPlaceUpdateTimeout": spec.in_place_update_timeout,
        "machinePreserveTimeout": spec.machine_preserve_timeout,
    }
    for name, text in durations.items():
        if text:
            yield from _check(f"{field}.{name}", _check_timeout, text)
    yield from _counts(**{"template.spec.maxEvictRetries": spec.max_evict_retries})
    yield from _metadata(f"{field}.nodeTemplate.metadata", spec.node_template.metadata)
    for position, taint in enumerate(spec.node_template.spec.taints):
        place = f"{field}.nodeTemplate.spec.taints[{position}]"
        yield from _check(f"{place}.key", check_label_key, taint.key)
        yield from _check(f"{place}.value", check_label_value, taint.value)
        if taint.effect not in _EFFECTS:
            yield f"{place}.effect: use one of {', '.join(_EFFECTS)}, not {taint.effect!r}"


def _rollout(spec: MachineDeploymentSpec, has_nodes: bool) -> Iterator[str]:
    yield from _counts(
        revisionHistoryLimit=spec.revision_history_limit,
        progressDeadlineSeconds=spec.progress_deadline_seconds,
    )
    try:
        if limits_of(spec).method is Method.IN_PLACE and not has_nodes:
            yield "spec.strategy.type: InPlaceUpdate needs Nodes, and there is no target cluster"
    except InputError as error:
        yield str(error)


def _counts(**fields: int | None) -> Iterator[str]:
    for name, value in fields.items():
        if value is not None and not 0 <= value <= _MAX_COUNT:
            yield f"spec.{name}: use a number from 0 to {_MAX_COUNT}, not {value}"


def _check_timeout(text: str) -> None:
    if parse_duration(text).total_seconds() < 0:
        raise InputError(f"{text!r} is negative")


def _check(field: str, check: Callable[[_T], None], value: _T) -> Iterator[str]:
    try:
        check(value)
    except InputError as error:
        yield f"{field}: {error}"
