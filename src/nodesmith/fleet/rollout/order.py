"""Which nodes a rollout takes next. No I/O."""

from collections.abc import Collection, Sequence

from nodesmith.disruption.policy.rollout import TuningRollout
from nodesmith.fleet.rollout.stage import Health, Standing

_FIT = (Health.WELL, Health.DEFERRED)


def next_step(
    rules: TuningRollout,
    waiting: Collection[Standing],
    affected: int,
    *,
    is_canary: bool,
    awaited: Sequence[str] = (),
) -> list[Standing]:
    """Healthy nodes go first, by name, and Degraded ones last. Those that are down never do.

    `awaited` are nodes that other policies have admitted, the longest waiting first. Taking
    them ahead of all others is what keeps overlapping policies from waiting for each other.
    """
    fit = [each for each in waiting if each.health in _FIT]
    silent = [each for each in waiting if each.health is Health.SILENT]
    degraded = [each for each in waiting if each.health is Health.DEGRADED]
    # A Degraded canary is the last resort, or no fix could reach a pool that is all broken.
    able = (fit or ([] if silent else degraded)) if is_canary else (fit + silent or degraded)
    place = {name: index for index, name in enumerate(dict.fromkeys(awaited))}
    able.sort(key=lambda it: (place.get(it.name, len(place)), it.health not in _FIT, it.name))
    return able[: rules.step_size(affected, is_canary=is_canary)]


def steps(rules: TuningRollout, standings: Collection[Standing]) -> list[list[str]]:
    """Return the steps of a new rollout, if all goes well and nothing else changes."""
    affected = [each for each in standings if each.is_affected]
    waiting = {each.name: each for each in affected if not each.is_updated}
    found: list[list[str]] = []
    while step := next_step(rules, waiting.values(), len(affected), is_canary=not found):
        found.append([waiting.pop(each.name).name for each in step])
    return found
