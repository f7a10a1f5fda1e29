"""PodDisruptionBudgets, for the disruptions that the API server does not hold to them. No I/O.

It checks evictions alone, and not a container's restart, a rollout or a lower number of replicas.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from nodesmith.disruption.budgets import allowance
from nodesmith.errors import InputError
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.view import Index, View
from nodesmith.optimize.actions.pod_rules import is_being_resized
from nodesmith.optimize.kinds import Pod, PodDisruptionBudget

_PODS_BY_NAMESPACE = Index(Pod, lambda pod: (pod.metadata.namespace,))


def budgets_over(view: View, pods: Collection[Pod]) -> Iterator[PodDisruptionBudget]:
    for namespace in {pod.metadata.namespace for pod in pods}:
        for problem in view.unreadable(PodDisruptionBudget, namespace):
            raise UnknownStateError(problem)
        for budget in view.list(PodDisruptionBudget, namespace):
            if any(covers(budget, pod) for pod in pods):
                yield budget


def covers(budget: PodDisruptionBudget, pod: Pod) -> bool:
    with suppress(InputError):  # The API server passes over such a budget too.
        selector = budget.spec.selector
        return selector is not None and selector.matches(pod.metadata.labels)
    return False


def budget_obstacle(view: View, pods: Collection[Pod], count: int) -> str:
    """Say which budget would be broken if `count` of these pods were down at once."""
    count = min(count, sum(pod.is_ready for pod in pods))
    for budget in budgets_over(view, pods) if count else ():
        if _spare(view, budget) < count:
            what = "a pod" if count == 1 else f"{count} pods"
            return f"PodDisruptionBudget {budget.name} does not allow {what} to be down"
    return ""


def _spare(view: View, budget: PodDisruptionBudget) -> int:
    """A budget's status lags behind its pods, and knows of no restart that is about to happen."""
    healthy = sum(
        pod.is_ready and not pod.is_terminating and not is_being_resized(pod)
        for pod in view.lookup(_PODS_BY_NAMESPACE, budget.metadata.namespace)
        if covers(budget, pod)
    )
    return allowance(budget) - max(budget.status.current_healthy - healthy, 0)
