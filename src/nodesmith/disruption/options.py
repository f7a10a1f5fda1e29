"""What a drain is told, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

VolumeIds = Callable[[Sequence[Mapping[str, Any]]], Sequence[str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class DrainOptions:
    # The same at every step of one drain.
    deadline: datetime
    # No grace periods and no waiting for volumes, and the node's VolumeAttachments are deleted.
    force: bool = False
    # For a Machine's deletion alone. Without it, even `force` keeps to PodDisruptionBudgets.
    may_override_budgets: bool = False
    max_evict_retries: int = 360
    retry_interval: timedelta = timedelta(seconds=20)
    detach_timeout: timedelta = timedelta(minutes=2)
    reattach_timeout: timedelta = timedelta(seconds=90)
    # Given PersistentVolume specs, the ids of those that are worth waiting for.
    volume_ids: VolumeIds = lambda specs: ()

    def is_forced(self, at: datetime) -> bool:
        return self.force or (self.may_override_budgets and at >= self.deadline)

    def has_run_out(self, at: datetime) -> bool:
        return at >= self.deadline and not self.may_override_budgets


@dataclass(frozen=True, slots=True)
class Progress:
    done: bool
    # For a status: it changes only when the drain's situation does.
    message: str
    # Step again after this long, unless woken sooner. None once done or failed.
    again_in: timedelta | None = None
    # The drain has given up, and undone its cordon.
    failed: bool = False
