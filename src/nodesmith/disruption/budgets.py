"""What PodDisruptionBudgets say about a pod. Only the API server enforces them. No I/O."""

from collections import defaultdict
from collections.abc import Iterable

from nodesmith.disruption.kinds import PodDisruptionBudget, Resident
from nodesmith.errors import InputError

Budgets = tuple[PodDisruptionBudget, ...]


def budgets_by_pod(
    pods: Iterable[Resident], budgets: Iterable[PodDisruptionBudget]
) -> dict[str, Budgets]:
    """Return the budgets that select each pod, by its UID."""
    by_namespace = defaultdict(list)
    for budget in budgets:
        by_namespace[budget.metadata.namespace].append(budget)
    return {
        pod.uid: tuple(each for each in by_namespace[pod.metadata.namespace] if _selects(each, pod))
        for pod in pods
    }


def allowance(budget: PodDisruptionBudget) -> int:
    """Return how many healthy pods the budget would let go now."""
    return max(budget.status.disruptions_allowed, 0) if _is_current(budget) else 0


def is_misconfigured(budget: PodDisruptionBudget) -> bool:
    """Whether it allows nothing even with every pod healthy, so that waiting cannot help."""
    status = budget.status
    return (
        _is_current(budget)
        and 0 < status.expected_pods <= status.current_healthy
        and not status.disrupted_pods
        and status.disruptions_allowed == 0
    )


def _is_current(budget: PodDisruptionBudget) -> bool:
    return budget.status.observed_generation >= budget.metadata.generation


def _selects(budget: PodDisruptionBudget, pod: Resident) -> bool:
    selector = budget.spec.selector
    try:
        return selector is not None and selector.matches(pod.metadata.labels)
    except InputError:
        return False  # The API server passes over such a budget too.
