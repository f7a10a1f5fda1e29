"""What a decision asks of the reconciler. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from nodesmith.compliance.api.scan import ScanStatus
from nodesmith.kube.meta import Json, Object


class Task(Enum):
    """Work that takes more than a manifest, or a read from outside the cache."""

    ISSUE_CERTIFICATES = auto()
    CLAIM_VOLUME = auto()
    START_SERVER = auto()
    EXPOSE_SERVER = auto()
    STOP_SERVER = auto()
    COPY_TAILORING = auto()
    READ_REPORTS = auto()
    START_AGGREGATOR = auto()
    COUNT_CHECKS = auto()


@dataclass(frozen=True, slots=True)
class Notice:
    """An Event."""

    reason: str
    message: str
    is_warning: bool = True


@dataclass(frozen=True, slots=True)
class Plan:
    """It is carried out from top to bottom, and what follows a failure is left undone."""

    delete: Sequence[Object] = ()
    # Pods whose kubelet has not confirmed their deletion in time.
    abandon: Sequence[Object] = ()
    config_maps: Sequence[Json] = ()
    tasks: Sequence[Task] = ()
    # The nodes that wait for a scanner. As many get one as there are slots for.
    queued: Sequence[str] = ()
    # Of the scan's metadata and spec.
    patch: Json = field(default_factory=dict)
    status: ScanStatus | None = None
    # Sent only if the status changes, so that neither a retry nor a restart repeats them.
    notices: Sequence[Notice] = ()
    # When something falls due that no event will announce.
    wake: datetime | None = None


def earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)
