"""The areas that the operator can run. Each one's code is loaded only if it is switched on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nodesmith.errors import InputError
from nodesmith.kube.crd import Definition

if TYPE_CHECKING:
    from nodesmith.fleet.settings import Settings
    from nodesmith.runtime.manager import Area


@dataclass(frozen=True, slots=True)
class AreaEntry:
    # Also the name of its section in the settings.
    name: str
    # From the settings and the operator's own namespace.
    build: Callable[["Settings", str], "Area"]
    definitions: Callable[[], Iterable[Definition]]


def _tuning(settings: "Settings", home: str) -> "Area":
    from nodesmith.tuning.area import tuning_area

    return tuning_area(settings.tuning)


def _tuning_definitions() -> Iterable[Definition]:
    from nodesmith.tuning.api import DEFINITIONS

    return DEFINITIONS


def _machines(settings: "Settings", home: str) -> "Area":
    from nodesmith.machines.area import machines_area

    return machines_area(settings.machines, home)


def _machines_definitions() -> Iterable[Definition]:
    from nodesmith.machines.api import DEFINITIONS

    return DEFINITIONS


AREAS = (
    AreaEntry("machines", _machines, _machines_definitions),
    AreaEntry("tuning", _tuning, _tuning_definitions),
)


def select_areas(only: Iterable[str] = ()) -> list[AreaEntry]:
    """Return the areas that `--only` names, with or without commas. None named means all."""
    wanted = {name.strip() for names in only for name in names.split(",")}
    known = [entry.name for entry in AREAS]
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"there is no area {unknown[0]!r}: choose from {', '.join(known)}")
    return [entry for entry in AREAS if entry.name in wanted or not wanted]
