"""The areas that the operator can run. Each one's code is loaded only if it is switched on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from nodesmith.errors import InputError
from nodesmith.kube.crd import Definition
from nodesmith.kube.meta import Json
from nodesmith.runtime import pause

if TYPE_CHECKING:
    from nodesmith.fleet.settings import Settings
    from nodesmith.kube.cache import Cache
    from nodesmith.runtime.footprint import Footprint, Site
    from nodesmith.runtime.manager import Area


@dataclass(frozen=True, slots=True)
class AreaEntry:
    # Also the name of its section in the settings, if it has one.
    name: str
    # From the settings and the operator's own namespace.
    build: Callable[["Settings", str], "Area"]
    definitions: Callable[[], Iterable[Definition]]
    footprint: Callable[["Settings", "Site"], "Footprint"]
    # Its section of the settings as `install` stores it, given what the user wrote there.
    preset: Callable[[Json, "Site"], Json] = lambda section, site: section
    # What it reads of another area's section.
    borrows: Callable[["Settings"], object] = lambda settings: None
    # Called before any area starts.
    prepare: Callable[["Cache"], None] = lambda cache: None

    def part_of(self, settings: "Settings") -> object:
        """Return the settings that it works by. One without a section depends on them all."""
        return getattr(settings, self.name, settings), self.borrows(settings)


def _kinds_in(*modules: str) -> Callable[[], Iterable[Definition]]:
    """Each module has `DEFINITIONS`. Every area can be paused, and so brings that kind too."""
    return lambda: (
        *(each for name in modules for each in import_module(f"nodesmith.{name}").DEFINITIONS),
        pause.DEFINITION,
    )


def _preset_of(area: str) -> Callable[[Json, "Site"], Json]:
    return lambda section, site: import_module(f"nodesmith.{area}.preset").preset(section, site)


def _tuning(settings: "Settings", home: str) -> "Area":
    from nodesmith.fleet.rollout.wiring import staged
    from nodesmith.tuning.area import tuning_area

    return tuning_area(settings.tuning, partial(staged, settings.optimize.prometheus))


def _tuning_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.fleet.rollout.permissions import PERMISSIONS
    from nodesmith.tuning.footprint import footprint

    hosted = settings.tuning.hosted
    if hosted.enabled and hosted.kubeconfig == settings.machines.target_kubeconfig != "":
        raise InputError(
            "machines would take the management cluster for the one that its nodes join: "
            "install hosted tuning by itself, with --only tuning and a --name of its own"
        )
    own = footprint(settings.tuning, site)
    return replace(own, permissions=[*own.permissions, *PERMISSIONS])


def _machines(settings: "Settings", home: str) -> "Area":
    from nodesmith.machines.area import machines_area

    return machines_area(settings.machines, home)


def _machines_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.machines.footprint import footprint

    return footprint(settings.machines, site)


def _devices(settings: "Settings", home: str) -> "Area":
    from nodesmith.devices.area import devices_area

    return devices_area(settings.devices)


def _devices_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.devices.footprint import footprint

    return footprint(settings.devices, site, settings.image)


def _compliance(settings: "Settings", home: str) -> "Area":
    from nodesmith.compliance.area import compliance_area

    others = (settings.tuning, settings.devices, settings.optimize)
    neighbours = (home, *(each.namespace for each in others))
    return compliance_area(settings.compliance, neighbours, settings.tuning.namespace)


def _compliance_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.compliance.footprint import footprint

    return footprint(settings.compliance, site)


def _optimize(settings: "Settings", home: str) -> "Area":
    from nodesmith.optimize.area import optimize_area

    return optimize_area(settings.optimize)


def _share_pods(cache: "Cache") -> None:
    from nodesmith.kube import core
    from nodesmith.optimize import kinds

    cache.widen(core.Pod, kinds.Pod)


def _optimize_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.optimize.footprint import footprint

    return footprint(settings.optimize, site)


def _fleet(settings: "Settings", home: str) -> "Area":
    from nodesmith.fleet.area import fleet_area

    return fleet_area(settings, home)


def _fleet_footprint(settings: "Settings", site: "Site") -> "Footprint":
    from nodesmith.fleet.footprint import footprint

    return footprint(settings)


AREAS = (
    AreaEntry(
        "machines",
        _machines,
        _kinds_in("machines.api", "disruption.api"),
        _machines_footprint,
        _preset_of("machines"),
    ),
    AreaEntry(
        "tuning",
        _tuning,
        _kinds_in("tuning.definitions", "fleet.rollout.api"),
        _tuning_footprint,
        _preset_of("tuning"),
        borrows=lambda settings: settings.optimize.prometheus,
    ),
    AreaEntry("devices", _devices, _kinds_in("devices.api", "disruption.api"), _devices_footprint),
    AreaEntry(
        "compliance",
        _compliance,
        _kinds_in("compliance.api"),
        _compliance_footprint,
        borrows=lambda settings: settings.tuning.namespace,
    ),
    AreaEntry(
        "optimize",
        _optimize,
        _kinds_in("optimize.api", "disruption.api"),
        _optimize_footprint,
        prepare=_share_pods,
    ),
    AreaEntry("fleet", _fleet, _kinds_in("fleet.area"), _fleet_footprint),
)


def select_areas(only: Iterable[str] = ()) -> list[AreaEntry]:
    """Return the areas that `--only` names, with or without commas. None named means all."""
    wanted = {name.strip() for names in only for name in names.split(",")}
    known = [entry.name for entry in AREAS]
    if unknown := sorted(wanted.difference(known)):
        raise InputError(f"there is no area {unknown[0]!r}: choose from {', '.join(known)}")
    return [entry for entry in AREAS if entry.name in wanted or not wanted]
