"""Comparing modes: wherever two apply, the more cautious one wins."""

from typing import NamedTuple, get_args

from nodesmith.optimize.api.action import Mode

_CAUTION: dict[Mode, int] = {mode: rank for rank, mode in enumerate(get_args(Mode))}


class Allowance(NamedTuple):
    mode: Mode
    # What decides it.
    reason: str = ""


UNRESTRICTED = Allowance("Automatic")


def caution(mode: Mode) -> int:
    return _CAUTION[mode]


def may_run(mode: Mode) -> bool:
    return mode in ("Automatic", "Manual")


def most_cautious(*allowances: Allowance) -> Allowance:
    """Of equals, return the first."""
    return max(allowances, key=lambda allowance: caution(allowance.mode), default=UNRESTRICTED)
