"""How far a drain has come, in words that stay the same while nothing changes. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from nodesmith.disruption.facts import Facts, to_remove
from nodesmith.disruption.kinds import PodDisruptionBudget, Resident
from nodesmith.disruption.options import DrainOptions, Progress
from nodesmith.disruption.plan import misconfigured
from nodesmith.disruption.state import DrainState
from nodesmith.kube.meta import Object
from nodesmith.runtime.conditions import name_some

# How long after its grace period a pod counts as stuck.
TERMINATION_SLACK = timedelta(seconds=30)
_NAMES_WIDTH = 400


def progress(facts: Facts, state: DrainState, options: DrainOptions) -> Progress:
    """Report on a drain, from the facts as its step has left them."""
    pods = to_remove(facts.pods, state)
    if not pods and state.move is None:
        return Progress(True, "drained by force" if options.is_forced(facts.at) else "drained")
    if options.has_run_out(facts.at):
        return failure(f"the drain's time ran out with pods left: {names(pods)}", facts, state)
    moments = [options.deadline, state.retry_at, *map(_stuck_at, pods)]
    if state.move:
        moments.append(state.move.reattach_by or state.move.detach_by)
    waits = [moment - facts.at for moment in moments if moment and moment > facts.at]
    message = "; ".join([f"pods left: {len(pods)}", *_obstacles(pods, facts, state)])
    return Progress(False, message, min([options.retry_interval, *waits]))


def failure(cause: str, facts: Facts, state: DrainState) -> Progress:
    obstacles = _obstacles(to_remove(facts.pods, state), facts, state)
    return Progress(False, "; ".join([cause, *obstacles]), failed=True)


def never_allows(budgets: Iterable[PodDisruptionBudget]) -> str:
    return (
        f"PodDisruptionBudget {names(budgets)} is misconfigured: it allows no eviction although "
        "all its pods are healthy, so relax it or add a replica"
    )


def names(objects: Iterable[Object]) -> str:
    return name_some({str(each.key) for each in objects}, _NAMES_WIDTH)


def _obstacles(pods: Sequence[Resident], facts: Facts, state: DrainState) -> Iterator[str]:
    if hopeless := misconfigured(facts, state):
        yield never_allows(hopeless)
    refused = [pod for pod in pods if state.refusals.get(pod.uid)]
    budgets = [each for pod in refused for each in facts.budgets.get(pod.uid, ())]
    if refusing := [budget for budget in budgets if budget not in hopeless]:
        yield f"waiting for PodDisruptionBudget {names(refusing)}"
    if state.error:
        yield state.error
    if stuck := [pod for pod in pods if (moment := _stuck_at(pod)) and facts.at >= moment]:
        yield f"still terminating after the grace period: {names(stuck)}"
    if state.move:
        goal = "attach to another node" if state.move.reattach_by else "detach"
        yield f"waiting for the volumes of pod {state.move.pod} to {goal}"


def _stuck_at(pod: Resident) -> datetime | None:
    # A pod's deletionTimestamp is the end of its grace period.
    ends = pod.metadata.deletion_timestamp
    return ends + TERMINATION_SLACK if ends else None
