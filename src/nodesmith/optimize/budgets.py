"""Which pods a PodDisruptionBudget would not let go.

Pods move one at a time, so a budget that allows one disruption allows them all.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from nodesmith.errors import InputError
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Key
from nodesmith.kube.view import View
from nodesmith.optimize.kinds import DaemonSet, Pod, PodDisruptionBudget
from nodesmith.optimize.matching import SelectorIndex
from nodesmith.optimize.workloads import find_controller, workload_of

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")
_SELECTED_BY = attrgetter("metadata.namespace", "metadata.labels")


def budget_holds(view: View, pods: Iterable[Pod], leaving: Collection[str]) -> dict[Key, str]:
    """Return the end of a sentence about each of the unfinished pods that cannot be evicted."""
    for problem in view.unreadable(PodDisruptionBudget):
        raise UnknownStateError(problem)
    budgets = sorted(view.list(PodDisruptionBudget), key=lambda budget: budget.key)
    index: SelectorIndex[int] = SelectorIndex()
    for number, budget in enumerate(budgets):
        if budget.spec.selector is not None:
            with suppress(InputError):  # The API server passes over such a budget too.
                index.add(budget.metadata.namespace, budget.spec.selector, number)
    holds: dict[Key, str] = {}
    covered: dict[int, list[Pod]] = defaultdict(list)
    known: dict[object, list[int]] = {}
    for (namespace, labels), run in groupby(pods if budgets else (), _SELECTED_BY):
        alike = list(run)
        if (key := (namespace, *labels.items())) not in known:
            known[key] = list(index.matching(namespace, labels))
        for number in known[key]:
            covered[number] += alike
        if len(known[key]) > 1:
            reason = "has several PodDisruptionBudgets, so that no eviction is accepted"
            holds.update((pod.key, reason) for pod in alike)
    for number, its_pods in sorted(covered.items()):
        if _allowed(view, budgets[number], its_pods) <= 0:
            reason = f"has the PodDisruptionBudget {budgets[number].name}, which allows no eviction"
            holds.update((pod.key, reason) for pod in its_pods if pod.spec.node_name not in leaving)
    return holds


def _allowed(view: View, budget: PodDisruptionBudget, pods: list[Pod]) -> int:
    spec, status = budget.spec, budget.status
    is_stale = 0 < status.observed_generation < budget.metadata.generation
    if status.disruptions_allowed >= 0 and not is_stale:
        return status.disruptions_allowed
    healthy = sum(map(_is_healthy, pods))
    if spec.max_unavailable is not None:
        expected = _expected(view, pods)
        return healthy - max(expected - _count(budget, spec.max_unavailable, expected), 0)
    if spec.min_available is not None:
        return healthy - _count(budget, spec.min_available, _expected(view, pods))
    return 0


def _is_healthy(pod: Pod) -> bool:
    if pod.is_terminating or not pod.spec.node_name:
        return False
    return pod.is_ready if pod.condition("Ready") else pod.status.phase in ("", "Running")


def _expected(view: View, pods: list[Pod]) -> int:
    """Return the replicas of the pods' workloads, or the pods where those are not known."""
    by_owner: dict[object, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_owner[pod.metadata.owner_references].append(pod)
    wanted: dict[object, int] = defaultdict(int)
    for siblings in by_owner.values():
        target = workload_of(view, siblings[0])
        found = find_controller(view, target)
        if found is None or isinstance(found, DaemonSet) or found.resource.group == "batch":
            wanted[None] += sum(not pod.is_terminating for pod in siblings)
        else:
            wanted[target] = found.spec.replicas
    return sum(wanted.values())


def _count(budget: PodDisruptionBudget, given: int | str, total: int) -> int:
    if isinstance(given, int):
        return given
    if share := _PERCENTAGE.fullmatch(given):
        return -(-int(share[1]) * total // 100)
    raise InputError(
        f"PodDisruptionBudget {budget.key}: {given!r} is neither a number nor a percentage"
    )
