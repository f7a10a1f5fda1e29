"""What one step of a drain does, and what it learns from the answers. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from msgspec.structs import replace

from nodesmith.disruption.budgets import Budgets, allowance, is_misconfigured
from nodesmith.disruption.facts import Facts, to_remove
from nodesmith.disruption.kinds import PodDisruptionBudget, Resident
from nodesmith.disruption.moves import advance, move_for
from nodesmith.disruption.options import DrainOptions
from nodesmith.disruption.state import MAX_COUNTED, MAX_ERROR, DrainState, Move, read_state
from nodesmith.runtime.conditions import shorten


class IfRefused(Enum):
    """What follows when a budget refuses an eviction."""

    IGNORE = auto()  # It was tried ahead of its time, so it uses up no retry.
    COUNT = auto()
    DELETE = auto()
    GIVE_UP = auto()


@dataclass(frozen=True, slots=True)
class Eviction:
    pod: Resident
    budgets: Budgets
    if_refused: IfRefused
    move: Move | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    state: DrainState
    # Without grace, and whatever their budgets say.
    delete: Sequence[Resident] = ()
    together: Sequence[Eviction] = ()
    # In this order, until one that has a move is accepted.
    in_turn: Sequence[Eviction] = ()
    warning: str = ""


class Result(Enum):
    ACCEPTED = auto()
    OVERRIDDEN = auto()
    GONE = auto()
    REFUSED = auto()
    ERROR = auto()


@dataclass(frozen=True, slots=True)
class Outcome:
    eviction: Eviction
    result: Result
    error: str = ""

    @property
    def is_leaving(self) -> bool:
        return self.result not in (Result.REFUSED, Result.ERROR)


def plan_step(facts: Facts, holder: str, options: DrainOptions) -> Plan:
    state = _resume(facts, holder, options.deadline)
    pods = to_remove(facts.pods, state)
    if options.has_run_out(facts.at):
        return Plan(state=replace(state, move=None))
    if options.is_forced(facts.at):
        state = replace(state, move=None)
        if options.may_override_budgets:
            return Plan(state=state, delete=pods)
        return Plan(state=state, together=list(_due(pods, facts, state, options)))
    move, warning = advance(state.move, facts, options) if state.move else (None, "")
    ready = [pod for pod in pods if not pod.is_terminating and not (move and pod.claims)]
    due = list(_due(ready, facts, state, options))
    return Plan(
        state=replace(state, move=move),
        together=[each for each in due if not each.pod.claims],
        in_turn=[
            Eviction(each.pod, each.budgets, each.if_refused, move_for(each.pod, facts, options))
            for each in due
            if each.pod.claims
        ],
        warning=warning,
    )


def record(
    state: DrainState, outcomes: Sequence[Outcome], facts: Facts, options: DrainOptions
) -> DrainState:
    """Return the state after a plan's evictions have been answered."""
    refusals, retry_at, move = dict(state.refusals), state.retry_at, state.move
    failures = [
        each
        for each in outcomes
        if each.result is Result.ERROR
        or (each.result is Result.REFUSED and each.eviction.if_refused is not IfRefused.IGNORE)
    ]
    for outcome in outcomes:
        if outcome.is_leaving:
            refusals.pop(outcome.eviction.pod.uid, None)
            move = outcome.eviction.move or move
    for failure in failures:
        uid = failure.eviction.pod.uid
        if uid in refusals or len(refusals) < MAX_COUNTED:
            refusals[uid] = refusals.get(uid, 0) + (failure.result is Result.REFUSED)
        retry_at = facts.at + options.retry_interval
    error = max((each.error for each in failures), default=state.error)
    state = replace(
        state,
        refusals=refusals,
        retry_at=retry_at if refusals else None,
        error=shorten(error, MAX_ERROR) if refusals else "",
        move=move,
    )
    reported = sorted(budget.metadata.uid for budget in misconfigured(facts, state))
    return replace(state, reported=tuple(reported[:MAX_COUNTED]))


def misconfigured(facts: Facts, state: DrainState) -> list[PodDisruptionBudget]:
    """Return the budgets that have refused an eviction and will never allow one."""
    blocking = (budget for uid in state.refusals for budget in facts.budgets.get(uid, ()))
    return list({budget.key: budget for budget in blocking if is_misconfigured(budget)}.values())


def _resume(facts: Facts, holder: str, deadline: datetime) -> DrainState:
    state = read_state(facts.node)
    if state is None or not state.is_of(holder, deadline):
        # If our clock is behind the server's, the pods that are here must still not look late.
        created = (pod.metadata.creation_timestamp or facts.at for pod in facts.pods)
        started = max([facts.at, *created])
        move = state.move if state else None
        return DrainState(version=1, holder=holder, deadline=deadline, started=started, move=move)
    waiting = {pod.uid for pod in facts.pods if not pod.is_terminating}
    refusals = {uid: count for uid, count in state.refusals.items() if uid in waiting}
    return replace(state, refusals=refusals)


def _due(
    pods: Sequence[Resident], facts: Facts, state: DrainState, options: DrainOptions
) -> Iterator[Eviction]:
    is_time = state.retry_at is None or facts.at >= state.retry_at
    has_room = len(state.refusals) < MAX_COUNTED
    early: Counter[str] = Counter()
    for pod in pods:
        budgets = facts.budgets.get(pod.uid, ())
        is_hopeless = any(map(is_misconfigured, budgets))
        if is_hopeless and state.refusals.get(pod.uid):
            continue
        if is_time or (has_room and pod.uid not in state.refusals):
            if is_hopeless or state.refusals.get(pod.uid, 0) < options.max_evict_retries:
                yield Eviction(pod, budgets, IfRefused.COUNT)
            elif options.may_override_budgets:
                yield Eviction(pod, budgets, IfRefused.DELETE)
            else:
                yield Eviction(pod, budgets, IfRefused.GIVE_UP)
        elif len(budgets) == 1 and not state.error:
            # The budget that refused may have room again, and then there is no need to wait.
            early[budgets[0].metadata.uid] += 1
            if early[budgets[0].metadata.uid] <= allowance(budgets[0]):
                yield Eviction(pod, budgets, IfRefused.IGNORE)
