"""A Profile's Applied and Degraded conditions."""

from nodesmith.kube.meta import Condition
from nodesmith.runtime.conditions import AS_EXPECTED, condition
from nodesmith.tuning.agent.tuned_log import End, Load, quote
from nodesmith.tuning.api import APPLIED, DEGRADED

Conditions = tuple[Condition, Condition]

_APPLIED = condition(APPLIED, True, AS_EXPECTED, "TuneD profile applied.")
_NOT_APPLIED = condition(APPLIED, False, "Failed", "TuneD profile not applied.")


def after_load(load: Load) -> Conditions:
    return _APPLIED if load.end is End.APPLIED else _NOT_APPLIED, _trouble(load)


def after_refusal(problem: str) -> Conditions:
    """The Profile cannot be given to TuneD at all."""
    message = f"{problem}. The node keeps the tuning that it had."
    return _NOT_APPLIED, condition(DEGRADED, True, "InvalidProfile", message)


def after_host_failure(problem: str) -> Conditions:
    message = f"The agent cannot prepare the node, and will try again: {quote(problem)}"
    return _NOT_APPLIED, condition(DEGRADED, True, "HostError", message)


def _trouble(load: Load) -> Condition:
    if load.end is End.SILENT:
        message = "TuneD fell silent before it had applied the profile, and will be restarted."
        return condition(DEGRADED, True, "TimeoutWaitingForProfileApplied", message)
    if load.end is End.EXITED:
        return condition(
            DEGRADED, True, "TunedError", f"TuneD exited, and will be restarted: {load.cause}"
        )
    if load.end is End.FAILED:
        return condition(
            DEGRADED, True, "TunedError", f"TuneD cannot load the profile: {load.cause}"
        )
    if load.errors:
        return condition(
            DEGRADED, True, "TunedError", f"TuneD logged errors: {' | '.join(load.errors)}"
        )
    if load.overrides:
        message = (
            f"The host's sysctl files win over the profile: {' | '.join(load.overrides)}."
            " Edit them, or set reapply_sysctl to false."
        )
        return condition(DEGRADED, True, "TunedSysctlOverride", message)
    if load.warnings:
        message = f"TuneD logged warnings: {' | '.join(load.warnings)}"
        return condition(DEGRADED, False, "TunedWarning", message)
    return condition(DEGRADED, False, AS_EXPECTED, "TuneD logged no errors or warnings.")
