"""Whether an Action may start, and which is next. No I/O."""

from collections.abc import Collection
from typing import NamedTuple

from nodesmith.kube.meta import Key
from nodesmith.kube.view import View
from nodesmith.optimize.actions.journal import spec_in_force
from nodesmith.optimize.actions.phases import ACTIONS_BY_PHASE, active_actions
from nodesmith.optimize.api.action import Action, Phase
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.kinds.neighbours import target_key
from nodesmith.optimize.modes import Allowance, may_run
from nodesmith.optimize.policies import allowed_mode
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.workloads import workload_of


class Hold(NamedTuple):
    phase: Phase
    message: str


def hold_on(
    view: View, action: Action, settings: OptimizeSettings, idle: Collection[Key] = ()
) -> Hold | None:
    """Say what keeps an Action from starting. The `idle` ones hold their target, but no place."""
    spec = action.spec
    # Most Actions only recommend, and no policy can make more of those.
    own = Allowance(spec.mode, spec.policy)
    mode, reason = allowed_mode(view, action, settings) if may_run(spec.mode) else own
    because = f": {reason}" if reason else ""
    if not may_run(mode):
        return Hold(Phase.RECOMMENDED, f"its mode is {mode}{because}")
    if mode == "Manual" and not spec.approved:
        return Hold(Phase.AWAITING_APPROVAL, f"run: nodesmith optimize approve {action.name}")
    active, subjects = active_actions(view, settings.namespace), _subjects(view, action)
    for other in active:
        if subjects & _subjects(view, other):
            return Hold(Phase.QUEUED, f"Action {other.name} is changing the same target")
    if _free_places(active, settings, idle) <= 0:
        return Hold(Phase.QUEUED, "as many Actions are running as the settings allow")
    return None


def next_in_line(
    view: View, settings: OptimizeSettings, idle: Collection[Key] = ()
) -> list[Action]:
    """Return the queued Actions that there is a place for: approved ones, then the oldest."""
    active = active_actions(view, settings.namespace)
    places = _free_places(active, settings, idle)
    taken = {subject for each in active for subject in _subjects(view, each)}
    queued = view.lookup(ACTIONS_BY_PHASE, Phase.QUEUED, settings.namespace) if places > 0 else ()
    chosen: list[Action] = []
    for action in sorted(queued, key=_rank):
        if len(chosen) == places:
            break
        if not taken & (subjects := _subjects(view, action)):
            taken |= subjects
            chosen.append(action)
    return chosen


def _rank(action: Action) -> tuple[bool, float, str]:
    created = action.metadata.creation_timestamp
    return not action.spec.approved, created.timestamp() if created else 0, action.name


def _free_places(
    active: Collection[Action], settings: OptimizeSettings, idle: Collection[Key]
) -> int:
    return settings.actions.concurrency - sum(each.key not in idle for each in active)


def _subjects(view: View, action: Action) -> set[str]:
    """Its target, and the workload of each pod that it moves."""
    spec = spec_in_force(action)
    moved = (view.get(Pod, move.pod, move.namespace) for move in spec.moves)
    workloads = (workload_of(view, pod) for pod in moved if pod and spec.type == "Move")
    return {target_key(each) for each in (spec.target, *workloads)}
