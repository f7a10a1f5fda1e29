"""How a kubelet answers a change to a running pod's CPU and memory. No I/O."""

from collections.abc import Iterable

from nodesmith.errors import InputError
from nodesmith.kube.meta import Json, Labels
from nodesmith.kube.quantity import parse_quantity
from nodesmith.sandbox.node.api import NEEDS_MEMORY_ANNOTATION, Container, Pod

PENDING = "PodResizePending"
_RESOURCES = ("cpu", "memory")


def refusal(wanted: Iterable[Container], others: Iterable[Container], room: Labels) -> Json | None:
    """Return the condition of a pod whose containers do not fit beside those of `others`."""
    alone = list(wanted)
    for reason, containers in (("Infeasible", alone), ("Deferred", [*alone, *others])):
        for name in _RESOURCES:
            asked = sum(_nanos(each.resources.requests, name) for each in containers)
            if asked > _nanos(room, name):
                message = f"Node didn't have enough {name}"
                return {"type": PENDING, "status": "True", "reason": reason, "message": message}
    return None


def must_restart(old: Container, new: Container) -> bool:
    def amounts(container: Container, name: str) -> tuple[int, int]:
        return _nanos(container.resources.requests, name), _nanos(container.resources.limits, name)

    return any(
        amounts(old, policy.resource_name) != amounts(new, policy.resource_name)
        for policy in new.resize_policy
        if policy.restart_policy == "RestartContainer"
    )


def is_starved(pod: Pod, container: Container) -> bool:
    """Whether it asks for less memory than the pod's annotation says that it needs."""
    try:
        needed = _nanos(pod.metadata.annotations, NEEDS_MEMORY_ANNOTATION)
    except InputError:
        return False
    return _nanos(container.resources.requests, "memory") < needed


def _nanos(amounts: Labels, name: str) -> int:
    return parse_quantity(amounts.get(name, "0")).nanos
