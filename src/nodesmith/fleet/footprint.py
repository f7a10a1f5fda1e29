"""What installing fleet takes."""

from functools import partial

from nodesmith.fleet.area import PARTS
from nodesmith.fleet.conflicts.release import withdraw_reports
from nodesmith.fleet.gate.release import release_all
from nodesmith.fleet.settings import Settings
from nodesmith.runtime.footprint import Departure, Footprint


def footprint(settings: Settings) -> Footprint:
    return Footprint(
        [need for part in PARTS for need in part.permissions(settings)],
        release=partial(_release, settings),
    )


async def _release(settings: Settings, departure: Departure) -> None:
    await release_all(settings.compliance.namespace, departure)
    await withdraw_reports(departure.client)
