"""What resizing a pod in place would do to it, and what it has done. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from nodesmith.kube.meta import Json, Model, to_json
from nodesmith.kube.view import View
from nodesmith.optimize.actions.resize_rules import Sizes, differing
from nodesmith.optimize.api.action import ActionSpec, Target
from nodesmith.optimize.kept_sizes import declared_sizes, figures, is_same, size_from
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.kinds.pod import PodSpec
from nodesmith.optimize.workloads import pods_of

_PENDING, _IN_PROGRESS = "PodResizePending", "PodResizeInProgress"


class Baseline(Model):
    """A pod as it was just before its resize."""

    uid: str
    was_ready: bool
    restarts: int
    # How many of its containers the resize itself restarts.
    expected_restarts: int


class Trouble(NamedTuple):
    message: str
    # Waiting cannot help.
    is_final: bool = False
    # The pod is the worse for its new size.
    is_harm: bool = False


def live_pods(view: View, target: Target) -> list[Pod]:
    """The unready come first, since they have the least to lose."""
    pods = [pod for pod in pods_of(view, target) if not (pod.is_finished or pod.is_terminating)]
    return sorted(pods, key=lambda pod: (pod.is_ready, pod.name))


def changes_for(pod: Pod, wanted: Sizes, *expected: Sizes) -> Sizes:
    """Return what the pod lacks of `wanted`. A size that is not `expected` is somebody else's."""
    has = declared_sizes(pod)
    return {
        name: wanted[name]
        for name in differing(has, wanted)
        if any(is_same(has.get(name), sizes.get(name)) for sizes in expected)
    }


def resources_patch(spec: PodSpec, resources: Json) -> Json:
    """Return the strategic merge patch of a pod's spec that gives containers these resources."""
    lists = {"containers": spec.containers, "initContainers": spec.init_containers}
    patch = {
        field: [
            {"name": c.name, "resources": resources[c.name]} for c in each if c.name in resources
        ]
        for field, each in lists.items()
    }
    return {field: items for field, items in patch.items() if items}


def resize_patch(spec: PodSpec, sizes: Sizes) -> Json:
    return resources_patch(spec, {name: to_json(size) for name, size in sizes.items()})


def restarted_by(pod: Pod, changes: Sizes) -> list[str]:
    """Name the containers that must restart to take these sizes."""
    names = []
    for container in pod.spec.running_containers:
        if container.name in changes:
            old, new = figures(size_from(container.resources)), figures(changes[container.name])
            changed = {resource for (_, resource), _ in old.items() ^ new.items()}
            if any(
                each.resource_name in changed and each.restart_policy == "RestartContainer"
                for each in container.resize_policy
            ):
                names.append(container.name)
    return names


def is_disrupted_by(pod: Pod, changes: Sizes) -> bool:
    return pod.is_ready and bool(restarted_by(pod, changes))


def lacks_support(pod: Pod) -> bool:
    """Whether its node cannot resize: one that can reports each running container's resources."""
    return any(each.state.running and not each.resources for each in pod.status.container_statuses)


def is_being_resized(pod: Pod) -> bool:
    """Whether its node has yet to give a running container the size in the pod's spec."""
    for name, size in declared_sizes(pod).items():
        status = pod.container_status(name)
        if status and status.state.running and status.resources:
            has = figures(size_from(status.resources))
            # A node reports a tiny CPU size as the least that it can enforce.
            if any(
                has.get(key, each).milli_value not in _seen_as(key[1], each.milli_value)
                for key, each in figures(size).items()
            ):
                return True
    return any(map(pod.condition, (_PENDING, _IN_PROGRESS)))


def _seen_as(resource: str, millis: int) -> range:
    return range(millis, (max(millis, 10) if resource == "cpu" else millis) + 1)


def baseline_of(pod: Pod, changes: Sizes) -> Baseline:
    return Baseline(
        uid=pod.metadata.uid,
        was_ready=pod.is_ready,
        restarts=_restarts(pod),
        expected_restarts=len(restarted_by(pod, changes)),
    )


def trouble_with(pod: Pod, baseline: Baseline) -> Trouble | None:
    """Say what keeps a resized pod from counting as done."""
    pending = pod.condition(_PENDING)
    if pending and pending.reason == "Infeasible":
        return Trouble(f"pod {pod.name} can never have that size on its node", is_final=True)
    if pending:
        return Trouble(f"the node of pod {pod.name} has no room for that size now")
    if baseline.was_ready:
        if _restarts(pod) > baseline.restarts + baseline.expected_restarts:
            return Trouble(f"pod {pod.name} crashed at that size", is_final=True, is_harm=True)
        if not pod.is_ready:
            is_final = not baseline.expected_restarts
            return Trouble(f"pod {pod.name} is not ready at that size", is_final, is_harm=True)
        if _restarts(pod) < baseline.restarts + baseline.expected_restarts:
            return Trouble(f"pod {pod.name} has yet to restart at that size")
    if is_being_resized(pod):
        return Trouble(f"the node of pod {pod.name} has yet to apply that size")
    return None


def oom_kills(pod: Pod, spec: ActionSpec, since: datetime) -> Iterator[str]:
    """Describe each container that has run out of a memory limit that this Action lowered."""
    has, key = declared_sizes(pod), ("limits", "memory")
    for resize in spec.containers:
        before, after = figures(resize.before), figures(resize.after)
        status = pod.container_status(resize.name)
        is_lowered = key in after and after[key] < before[key]
        if status and is_lowered and is_same(has.get(resize.name), resize.after):
            end = status.state.terminated or status.last_state.terminated
            if end and end.reason == "OOMKilled" and end.finished_at and end.finished_at >= since:
                yield f"container {resize.name} of pod {pod.name} ran out of memory at that size"


def _restarts(pod: Pod) -> int:
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    return sum(each.restart_count for each in statuses)
