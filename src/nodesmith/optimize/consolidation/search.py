"""From a layout to one that no method here improves, and the moves that lead there.

What each method finds depends only on the layout, not on how that came about, and the search ends
only when all have failed on the last one. That is why planning again yields nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nodesmith.optimize.consolidation.evacuation import Evacuator
from nodesmith.optimize.consolidation.homing import Homing
from nodesmith.optimize.consolidation.layout import Layout, State, Step
from nodesmith.optimize.consolidation.ordering import find_order
from nodesmith.optimize.consolidation.repacking import repack


@dataclass(frozen=True, slots=True)
class _Stage:
    state: State
    # A feasible way from the stage before, if one is known.
    steps: list[Step] | None = None


def consolidate(layout: Layout, *, rearrange: bool) -> list[Step]:
    """Return the moves, and leave the layout at their end."""
    steps: list[Step] = []
    while True:
        origin = layout.state()
        stages = list(_improvements(layout, rearrange=rearrange))
        if not stages:
            return steps
        Homing(layout, origin, rearrange=rearrange).run()
        if layout.state().residents != stages[-1].state.residents:
            stages += [_Stage(layout.state()), *_improvements(layout, rearrange=rearrange)]
        reached, way = _furthest(layout, origin, stages)
        steps += way
        if not way or reached is stages[-1].state:
            return steps


def _furthest(layout: Layout, origin: State, stages: list[_Stage]) -> tuple[State, list[Step]]:
    """Pods on full nodes may each wait for the other to go. Then settle for an earlier stage."""
    last = len(stages) - 1
    for back in dict.fromkeys(min(2**power - 1, last) for power in range(last.bit_length() + 1)):
        goal = stages[last - back].state
        if (way := find_order(layout, origin, goal)) is not None:
            return goal, way
    goal, way = (stages[0].state, stages[0].steps) if stages[0].steps else (origin, [])
    layout.restore(goal)
    return goal, way


def _improvements(layout: Layout, *, rearrange: bool) -> Iterator[_Stage]:
    methods: list[Callable[[Layout], list[Step] | None]] = [_evacuate]
    if rearrange:
        methods += [_use_empty_nodes, _repack]
    elif layout.counts()[layout.leaving].any():
        methods.append(_evacuate_to_any)
    failures = turn = 0
    while failures < len(methods):
        before, score = layout.state(), layout.score()
        steps = methods[turn % len(methods)](layout)
        layout.free_empty_nodes()
        if layout.score() > score:
            failures = 0
            yield _Stage(layout.state(), steps)
        else:
            layout.restore(before)
            failures, turn = failures + 1, turn + 1


def _evacuate(layout: Layout) -> list[Step]:
    return Evacuator(layout).sweep()


def _evacuate_to_any(layout: Layout) -> list[Step]:
    layout.keep_empty_nodes()
    return _evacuate(layout)


def _use_empty_nodes(layout: Layout) -> list[Step] | None:
    """A large empty node may replace two small ones, at once or after repacking."""
    empty, counts = layout.freed() & ~layout.leaving, layout.counts()
    used = (counts > 0) & ~layout.held
    if not (empty.any() and used.any()):
        return None
    has_larger = (layout.room[:, empty].max(axis=1) > layout.room[:, used].min(axis=1)).any()
    if not (has_larger or counts[layout.leaving].any()):
        return None
    score = layout.score()
    steps = _evacuate_to_any(layout)
    layout.free_empty_nodes()
    return _repack(layout) if steps and layout.score() <= score else steps


def _repack(layout: Layout) -> list[Step] | None:
    repack(layout)
    return None
