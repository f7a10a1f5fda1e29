"""A deployment's Progressing condition, whose `lastUpdateTime` is the clock of its deadline."""

from datetime import datetime, timedelta

from nodesmith.kube.meta import Condition
from nodesmith.machines.api.sets import DeploymentCondition, MachineDeploymentStatus
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.pools.status import stamped
from nodesmith.runtime.conditions import condition

PROGRESSING = "Progressing"
CREATED = "NewMachineSetCreated"
CREATE_ERROR = "MachineSetCreateError"
TIMED_OUT = "ProgressDeadlineExceeded"

_COMPLETE = "NewMachineSetAvailable"
_PAUSED = "DeploymentPaused"


def progressing(
    pool: Pool, counts: MachineDeploymentStatus, at: datetime, news: Condition | None = None
) -> DeploymentCondition | None:
    """`news` is the outcome of creating a set, if that has just been tried."""
    before = pool.deployment.status
    old = next((found for found in before.conditions if found.type == PROGRESSING), None)
    was = old.reason if old else ""

    def report(holds: bool | None, reason: str, message: str) -> DeploymentCondition:
        return stamped(condition(PROGRESSING, holds, reason, message), (), at)

    if pool.deployment.spec.paused:
        stays = was in (_PAUSED, TIMED_OUT)
        return old if stays else report(None, _PAUSED, "The deployment is paused.")
    if pool.new and _is_complete(pool, counts):
        stays = was == _COMPLETE and news is None
        return old if stays else report(True, _COMPLETE, f"Set {pool.new.name} is rolled out.")
    if news:
        return stamped(news, before.conditions, at)
    if was == _PAUSED:
        return report(None, "DeploymentResumed", "The deployment is resumed.")
    # Once a rollout has ended, scaling and repairs are no new one.
    if pool.new is None or (was == _COMPLETE and not pool.is_rolling):
        return old
    if was in ("", _COMPLETE, CREATE_ERROR):
        return report(True, "FoundNewMachineSet", f"Set {pool.new.name} has the template.")
    if _has_advanced(before, counts):
        return report(True, "MachineSetUpdated", f"Set {pool.new.name} is being rolled out.")
    if (due := deadline_of(pool, old)) and due <= at:
        message = f"Set {pool.new.name} is making no progress: look at its machines."
        return report(False, TIMED_OUT, message)
    return old


def deadline_of(pool: Pool, current: DeploymentCondition | None) -> datetime | None:
    seconds = pool.deployment.spec.progress_deadline_seconds
    if not seconds or current is None or current.last_update_time is None:
        return None
    if current.reason in (_COMPLETE, _PAUSED, TIMED_OUT, CREATE_ERROR):
        return None
    return current.last_update_time + timedelta(seconds=seconds)


def _is_complete(pool: Pool, counts: MachineDeploymentStatus) -> bool:
    accounted_for = counts.available_replicas + counts.preserved_failed_replicas
    return not pool.is_rolling and counts.replicas == accounted_for == pool.limits.replicas


def _has_advanced(before: MachineDeploymentStatus, after: MachineDeploymentStatus) -> bool:
    return (
        after.updated_replicas > before.updated_replicas
        or after.replicas - after.updated_replicas < before.replicas - before.updated_replicas
        or after.ready_replicas > before.ready_replicas
        or after.available_replicas > before.available_replicas
    )
