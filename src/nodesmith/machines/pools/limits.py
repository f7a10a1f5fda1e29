"""A deployment's strategy, as numbers."""

import re
from dataclasses import dataclass
from enum import StrEnum

from nodesmith.errors import InputError
from nodesmith.machines.api.sets import InPlaceUpdate, MachineDeploymentSpec, RollingUpdate

_PERCENTAGE = re.compile(r"([0-9]{1,9})%")


class Method(StrEnum):
    ROLLING = "RollingUpdate"
    RECREATE = "Recreate"
    IN_PLACE = "InPlaceUpdate"


@dataclass(frozen=True, slots=True)
class Limits:
    replicas: int
    surge: int = 0
    unavailable: int = 0
    method: Method = Method.ROLLING
    # A person chooses which nodes are updated in place.
    is_manual: bool = False

    @property
    def ceiling(self) -> int:
        """The most machines that a rollout may lead to."""
        return self.replicas + self.surge if self.replicas else 0

    @property
    def floor(self) -> int:
        """The fewest available machines that a rollout may lead to."""
        return self.replicas - self.unavailable


def limits_of(spec: MachineDeploymentSpec) -> Limits:
    """Raise InputError, naming the field, if the strategy makes no sense."""
    strategy, replicas = spec.strategy, spec.replicas
    match strategy.type or Method.ROLLING:
        case Method.RECREATE:
            return Limits(replicas, method=Method.RECREATE)
        case Method.ROLLING:
            given = strategy.rolling_update or RollingUpdate()
            return Limits(replicas, *_resolve(given, "rollingUpdate", replicas, default_surge=1))
        case Method.IN_PLACE:
            given = strategy.in_place_update or InPlaceUpdate()
            if given.orchestration_type not in ("", "Auto", "Manual"):
                raise InputError(
                    "spec.strategy.inPlaceUpdate.orchestrationType: "
                    f"use Auto or Manual, not {given.orchestration_type!r}"
                )
            is_manual = given.orchestration_type == "Manual"
            surge, unavailable = _resolve(given, "inPlaceUpdate", replicas, default_surge=0)
            return Limits(
                replicas, 0 if is_manual else surge, unavailable, Method.IN_PLACE, is_manual
            )
    raise InputError(
        f"spec.strategy.type: use RollingUpdate, Recreate or InPlaceUpdate, not {strategy.type!r}"
    )


def _resolve(
    given: RollingUpdate, section: str, replicas: int, *, default_surge: int
) -> tuple[int, int]:
    wanted_surge = default_surge if given.max_surge is None else given.max_surge
    surge = -(-_hundredths(wanted_surge, replicas, f"{section}.maxSurge") // 100)
    unavailable = (
        _hundredths(given.max_unavailable or 0, replicas, f"{section}.maxUnavailable") // 100
    )
    # With no room on either side a rollout could never begin.
    return surge, min(replicas, unavailable if surge or unavailable else 1)


def _hundredths(value: int | str, replicas: int, field: str) -> int:
    if isinstance(value, int) and value >= 0:
        return value * 100
    if isinstance(value, str) and (percentage := _PERCENTAGE.fullmatch(value)):
        return int(percentage[1]) * replicas
    raise InputError(
        f"spec.strategy.{field}: use a count such as 1 or a percentage such as 25%, not {value!r}"
    )
