"""Which workload a pod belongs to, and what it asks of a node. No I/O.

Owners are matched by kind and name, since manifests need not have UIDs.
"""

from collections.abc import Iterable, Iterator

from nodesmith.errors import InputError
from nodesmith.kube.meta import Object, OwnerReference, controller_of
from nodesmith.kube.quantity import parse_quantity
from nodesmith.kube.view import Index, View
from nodesmith.optimize.api.action import Target
from nodesmith.optimize.kinds import (
    CONTROLLERS,
    Amounts,
    BarePod,
    Container,
    Controller,
    Job,
    Pod,
    ReplicaSet,
    ReplicationController,
    Resources,
)

# Millicores of `cpu`, and whole units of everything else.
Requests = dict[str, int]

_KINDS = {(kind.resource.api_version, kind.resource.kind): kind for kind in CONTROLLERS}
# For a controller that makes its pods through another, that other's kind.
_MIDDLE: dict[str, type[Controller]] = {
    "Deployment": ReplicaSet,
    "DeploymentConfig": ReplicationController,
    "CronJob": Job,
}


def _built_in_owner(subject: Object) -> OwnerReference | None:
    owner = controller_of(subject)
    return owner if owner and (owner.api_version, owner.kind) in _KINDS else None


def _owner_keys(subject: Object) -> tuple[str, ...]:
    owner = _built_in_owner(subject)
    return (f"{owner.kind}/{subject.metadata.namespace}/{owner.name}" if owner else "",)


# Objects that have no built-in controller are under "".
PODS_BY_OWNER = Index(Pod, _owner_keys)
_BY_OWNER = {kind: Index(kind, _owner_keys) for kind in _MIDDLE.values()}


def target_of(subject: Object) -> Target:
    return Target(
        api_version=subject.resource.api_version,
        kind=subject.resource.kind,
        namespace=subject.metadata.namespace,
        name=subject.name,
        uid=subject.metadata.uid,
    )


def controller_kind(target: Target) -> type[Controller] | None:
    """Return the kind of a workload, or None if it is no built-in controller."""
    return _KINDS.get((target.api_version, target.kind))


def find_controller(view: View, target: Target) -> Controller | None:
    """Return the object that has the target's kind and name."""
    kind = controller_kind(target)
    return view.get(kind, target.name, target.namespace) if kind else None


def is_pod(target: Target) -> bool:
    return (target.api_version, target.kind) == (Pod.resource.api_version, Pod.resource.kind)


def find_workload(view: View, target: Target) -> Controller | None:
    """Like `find_controller`, but a bare pod counts too."""
    if is_pod(target):
        return BarePod.of(view.get(Pod, target.name, target.namespace))
    return find_controller(view, target)


def workload_of(view: View, pod: Pod) -> Target:
    """Return the pod's top built-in controller or, if it has none, the pod itself."""
    owner = _built_in_owner(pod)
    if owner is None:
        return target_of(pod)
    namespace, kind = pod.metadata.namespace, _KINDS[owner.api_version, owner.kind]
    found = view.get(kind, owner.name, namespace)
    if found and (top := _built_in_owner(found)) and _MIDDLE.get(top.kind) is kind:
        owner = top
    return Target(
        api_version=owner.api_version,
        kind=owner.kind,
        namespace=namespace,
        name=owner.name,
        uid=owner.uid,
    )


def pods_of(view: View, target: Target) -> list[Pod]:
    """Return a workload's pods, finished and terminating ones too, in no particular order."""
    if target.kind == Pod.resource.kind:
        pod = view.get(Pod, target.name, target.namespace)
        return [pod] if pod else []
    owners = [f"{target.kind}/{target.namespace}/{target.name}"]
    if middle := _MIDDLE.get(target.kind):
        between = view.lookup(_BY_OWNER[middle], owners[0])
        owners = [f"{middle.resource.kind}/{target.namespace}/{each.name}" for each in between]
    return [pod for owner in owners for pod in view.lookup(PODS_BY_OWNER, owner)]


def workloads(view: View) -> Iterator[Target]:
    """Yield each top built-in controller, and each unfinished pod that has none."""
    for kind in CONTROLLERS:
        for controller in view.list(kind):
            owner = _built_in_owner(controller)
            if owner is None or _MIDDLE.get(owner.kind) is not kind:
                yield target_of(controller)
    yield from (target_of(pod) for pod in view.lookup(PODS_BY_OWNER, "") if not pod.is_finished)


def whole_amounts(amounts: Amounts) -> Requests:
    """Read quantities as the scheduler does, or raise InputError."""
    whole = {}
    for name, amount in amounts.items():
        quantity = parse_quantity(amount)
        if quantity.nanos < 0:
            raise InputError(f"the amount of {name} is negative")
        # The API server takes larger ones, which would overflow a float.
        whole[name] = min(quantity.milli_value if name == "cpu" else quantity.value, 2**63 - 1)
    return whole


def effective_requests(pod: Pod) -> Requests:
    """Return what the scheduler sets aside for the pod, or raise InputError."""
    spec = pod.spec
    sidecars: Requests = {}
    starting: Requests = {}
    for container in spec.init_containers:
        if container.is_sidecar:
            sidecars = _sum((sidecars, _held(pod, container)))
        else:
            starting = _most((starting, _sum((sidecars, _requested(container.resources)))))
    running = _sum((sidecars, *(_held(pod, container) for container in spec.containers)))
    total = _most((running, starting))
    if spec.resources:
        # A limit stands in for a missing request only where no container makes one.
        total = whole_amounts(spec.resources.limits) | total
        total |= whole_amounts(spec.resources.requests)
    return _sum((total, whole_amounts(spec.overhead)))


def _requested(resources: Resources) -> Requests:
    """With the API server's default, for a manifest: a missing request is the limit."""
    return whole_amounts({**resources.limits, **resources.requests})


def _held(pod: Pod, container: Container) -> Requests:
    """While a container is resized, it holds the larger of its old and new sizes."""
    wanted = _requested(container.resources)
    status = pod.container_status(container.name)
    if status is None or status.resources is None:
        return wanted
    has = (whole_amounts(status.resources.requests), whole_amounts(status.allocated_resources))
    pending = pod.condition("PodResizePending")
    return _most(has if pending and pending.reason == "Infeasible" else (wanted, *has))


def _sum(parts: Iterable[Requests]) -> Requests:
    total: Requests = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def _most(parts: Iterable[Requests]) -> Requests:
    most: Requests = {}
    for part in parts:
        for name, amount in part.items():
            most[name] = max(most.get(name, 0), amount)
    return most
