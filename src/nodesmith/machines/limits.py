"""A machine's time-outs and health rules: from its spec, or else from the settings."""

from dataclasses import dataclass
from datetime import timedelta

from nodesmith.errors import InputError
from nodesmith.kube.duration import parse_duration
from nodesmith.machines.api import Machine
from nodesmith.machines.names import EFFECTIVE_CREATION_TIMEOUT
from nodesmith.machines.settings import MachinesSettings

# What a time-out counts as while it cannot be read: the default might be shorter than was meant.
NEVER = timedelta(days=36500)


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    creation: timedelta
    health: timedelta
    drain: timedelta
    in_place_update: timedelta
    preservation: timedelta
    max_evict_retries: int
    bad_conditions: tuple[str, ...]
    # What is wrong with the Machine, each naming its field.
    problems: tuple[str, ...] = ()


def limits_of(machine: Machine, settings: MachinesSettings) -> Limits:
    spec, problems = machine.spec, []

    def duration(field: str, text: str, default: timedelta) -> timedelta:
        try:
            value = parse_duration(text) if text else default
        except InputError as error:
            problems.append(f"{field}: {error}")
            return NEVER
        if value < timedelta(0):
            problems.append(f"{field}: must not be negative")
            return NEVER
        return value

    creation = duration("spec.creationTimeout", spec.creation_timeout, settings.creation_timeout)
    override = machine.metadata.annotations.get(EFFECTIVE_CREATION_TIMEOUT, "")
    health = duration("spec.healthTimeout", spec.health_timeout, settings.health_timeout)
    retries = spec.max_evict_retries
    if retries is not None and retries < 0:
        problems.append("spec.maxEvictRetries: must not be negative")
        retries = None
    return Limits(
        creation=duration(f"annotation {EFFECTIVE_CREATION_TIMEOUT}", override, creation),
        health=NEVER if spec.disable_health_timeout else health,
        drain=duration("spec.drainTimeout", spec.drain_timeout, settings.drain_timeout),
        in_place_update=duration(
            "spec.inPlaceUpdateTimeout",
            spec.in_place_update_timeout,
            settings.in_place_update_timeout,
        ),
        preservation=duration(
            "spec.machinePreserveTimeout", spec.machine_preserve_timeout, settings.preserve_timeout
        ),
        max_evict_retries=settings.max_evict_retries if retries is None else retries,
        bad_conditions=(
            settings.node_conditions
            if spec.node_conditions is None
            else tuple(filter(None, map(str.strip, spec.node_conditions.split(","))))
        ),
        problems=tuple(problems),
    )
