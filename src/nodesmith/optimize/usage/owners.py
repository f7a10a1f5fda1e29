"""Which workload a pod belonged to, when only its name is left. No I/O."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Object
from nodesmith.kube.view import Index, View
from nodesmith.optimize.kinds import CONTROLLERS, Pod
from nodesmith.optimize.workloads import workload_of

# A kind and a name.
Owner = tuple[str, str]
# The controllers that kube-state-metrics recorded, by namespace and the object that was owned.
Recorded = Mapping[tuple[str, Owner], Owner]

# Without a cluster to ask, a pod's name does not tell a DaemonSet from a Job.
UNKNOWN_KIND = "Workload"

_ALL: tuple[type[Object], ...] = (Pod, *CONTROLLERS)
_KINDS = {kind.resource.kind: kind for kind in _ALL}
_TOPS = {"ReplicaSet": "Deployment", "Job": "CronJob", "ReplicationController": "DeploymentConfig"}
# The characters of generated names and of template hashes.
_SAFE = "[bcdfghjklmnpqrstvwxz2456789]"
# The API server cuts a name to this length before it adds five characters.
_STEM = 58
# What follows a workload's name in those of its pods, the most telling first.
_SUFFIXES = {
    "CronJob": rf"-\d{{8}}-{_SAFE}{{5}}",
    "Deployment": rf"-{_SAFE}{{6,10}}-{_SAFE}{{5}}",
    "DeploymentConfig": rf"-\d+-{_SAFE}{{5}}",
    "StatefulSet": r"-\d{1,4}",
    "Job": rf"(?:-\d+)?-{_SAFE}{{5}}",
    **dict.fromkeys(("DaemonSet", "ReplicaSet", "ReplicationController"), rf"-{_SAFE}{{5}}"),
}
_PATTERNS = {kind: re.compile(f"(.+?){suffix}") for kind, suffix in _SUFFIXES.items()}


def exists(view: View, namespace: str, kind: str, name: str) -> bool:
    """In doubt, it does."""
    try:
        return kind in _KINDS and view.get(_KINDS[kind], name, namespace) is not None
    except UnknownStateError:
        return True


def live_owner(view: View | None, namespace: str, name: str) -> Owner | None:
    try:
        if view is None or (pod := view.get(Pod, name, namespace)) is None:
            return None
        workload = workload_of(view, pod)
    except UnknownStateError:
        return None
    return workload.kind, workload.name


def former_owner(view: View | None, recorded: Recorded, namespace: str, pod: str) -> Owner | None:
    """Trust what was recorded, and else the name. With a view, the workload must exist."""
    for kind, name in _candidates(view, recorded, namespace, pod):
        if view is None or exists(view, namespace, kind, name):
            return kind, name
    return None


def _candidates(view: View | None, recorded: Recorded, namespace: str, pod: str) -> Iterator[Owner]:
    if owner := recorded.get((namespace, ("Pod", pod))):
        if owner[0] not in _KINDS:
            yield "Pod", pod
            return
        top = recorded.get((namespace, owner))
        if top is None and owner[0] in _TOPS:
            yield from _named(_TOPS[owner[0]], pod)
        yield top if top and top[0] == _TOPS.get(owner[0]) else owner
    elif view is None:
        for kind in ("CronJob", "Deployment", "StatefulSet"):
            yield from _named(kind, pod)
        yield from ((UNKNOWN_KIND, name) for _, name in _named("DaemonSet", pod))
        yield "Pod", pod
    else:
        named = [each for kind in _PATTERNS for each in _named(kind, pod)]
        found = [each for each in named if exists(view, namespace, *each)]
        found = found or list(_cut_short(view, namespace, pod))
        # Another workload's usage is worse than a gap.
        if len(found) == 1:
            yield found[0]


def _named(kind: str, pod: str) -> Iterator[Owner]:
    if found := _PATTERNS[kind].fullmatch(pod):
        yield kind, found[1]


def _cut_short(view: View, namespace: str, pod: str) -> Iterator[Owner]:
    if len(pod) != _STEM + 5:
        return
    for kind in ("Deployment", "DaemonSet", "Job", "CronJob"):
        for each in view.lookup(_long_names(kind), "long", namespace):
            start, rest = f"{each.name}-"[:_STEM], pod[len(each.name) + 1 : _STEM]
            tail = {"Deployment": f"{_SAFE}{{0,10}}", "CronJob": r"\d{0,8}"}.get(kind, "")
            if pod.startswith(start) and re.fullmatch(tail, rest):
                yield kind, each.name


@cache
def _long_names(kind: str) -> Index[Object]:
    return Index(_KINDS[kind], lambda each: ("long",) if len(each.name) > _STEM - 12 else ())
