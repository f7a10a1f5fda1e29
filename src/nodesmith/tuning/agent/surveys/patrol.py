"""Finds what was as the profile asks after its load, and no longer is.

Nothing is set back. Changing a device's channels drops its traffic, starting a service overrules
whoever stopped it, and irqbalance would move an interrupt again within seconds.
"""

from collections.abc import Iterable
from pathlib import Path

import structlog

from nodesmith.tuning.agent.surveys.interrupts import Interrupts
from nodesmith.tuning.agent.surveys.network import Network
from nodesmith.tuning.agent.surveys.services import Services
from nodesmith.tuning.agent.surveys.survey import Item, Survey
from nodesmith.tuning.resolver.result import Resolution

log = structlog.get_logger()

_MAX_LOGGED = 20


def surveys_of(root: Path, resolution: Resolution, systemctl: Path | None) -> list[Survey]:
    return [
        Interrupts(root, resolution),
        Services(root, resolution, systemctl),
        Network(root, resolution),
    ]


class Patrol:
    """Make it right after a load. It blocks, as does `check`.

    What TuneD could not bring about is never watched: a managed interrupt, a missing unit, a number
    of queues that the device lacks.
    """

    def __init__(self, surveys: Iterable[Survey] = ()) -> None:
        held = ((each, {item for item, holds in each().items() if holds}) for each in surveys)
        self._watched = [(survey, items) for survey, items in held if items]
        self._suspects: set[Item] = set()
        self._changed: set[Item] = set()

    def check(self) -> tuple[str, ...]:
        """Name what is wrong now and was at the previous check, unlike a service that restarts."""
        wrong = {
            item
            for survey, items in self._watched
            for item, holds in survey().items()
            if item in items and not holds
        }
        changed, self._suspects = wrong & self._suspects, wrong
        if news := sorted(changed - self._changed)[:_MAX_LOGGED]:
            log.warning("tuning has drifted", settings=[" ".join(item).strip() for item in news])
        self._changed = changed
        return tuple(sorted({item.name for item in changed}))
