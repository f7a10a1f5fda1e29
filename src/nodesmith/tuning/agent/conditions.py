"""A Profile's conditions. Their messages hold no counts or times, so they change only with news."""

from nodesmith.kube.meta import Condition
from nodesmith.runtime.conditions import AS_EXPECTED, condition, name_some
from nodesmith.tuning.agent.drift import MAX_REPAIRS
from nodesmith.tuning.agent.inspection import NO_FINDINGS, Findings
from nodesmith.tuning.agent.tuned_log import MAX_QUOTES, End, Load, quote
from nodesmith.tuning.api import (
    APPLIED,
    DEFERRED,
    DEFERRED_ANNOTATION,
    DEFERRED_UPDATE,
    DEGRADED,
    DRIFTED,
)

Conditions = tuple[Condition, ...]

FORWARDING_KEPT = "ForwardingKept"
PAUSED = "Paused"
# Present only while they have something to say.
OCCASIONAL = (DRIFTED, FORWARDING_KEPT, PAUSED)
_NAMES_WIDTH = 500

_APPLIED = condition(APPLIED, True, AS_EXPECTED, "TuneD profile applied.")
_NOT_APPLIED = condition(APPLIED, False, "Failed", "TuneD profile not applied.")


def after_load(
    load: Load, findings: Findings = NO_FINDINGS, deferred: str = "", *, fell_back: bool = False
) -> Conditions:
    """`deferred` names the change that waits for a reboot, if one does."""
    applied = _APPLIED if load.end is End.APPLIED else _NOT_APPLIED
    if fell_back:
        message = "TuneD profile not applied. The node has its last good tuning again."
        applied = condition(APPLIED, False, "Failed", message)
    if deferred:
        message = f"Waiting for the next node restart: {quote(deferred)}."
        applied = condition(APPLIED, False, DEFERRED, message)
    degraded = _failure(load) or _deferral(deferred) or _trouble(load, findings)
    return applied, degraded, *_notes(findings)


def while_held(reason: str, *, by_label: bool) -> Condition:
    message = f"The node keeps the tuning that it has: {reason}."
    return condition(PAUSED, True, "HandsOff" if by_label else "Paused", message)


def after_refusal(problem: str) -> Conditions:
    """The Profile cannot be given to TuneD at all."""
    message = f"{problem}. The node keeps the tuning that it had."
    return _NOT_APPLIED, condition(DEGRADED, True, "InvalidProfile", message)


def after_host_failure(problem: str) -> Conditions:
    message = f"The agent cannot prepare the node, and will try again: {quote(problem)}"
    return _NOT_APPLIED, condition(DEGRADED, True, "HostError", message)


def _failure(load: Load) -> Condition | None:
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
    return None


def _deferral(change: str) -> Condition | None:
    if not change:
        return None
    message = (
        f"Deferred until the next node restart: {quote(change)}."
        f" Remove the Tuned's annotation {DEFERRED_ANNOTATION} to apply it now."
    )
    return condition(DEGRADED, True, DEFERRED_UPDATE, message)


def _trouble(load: Load, findings: Findings) -> Condition:
    logged = [override for override in load.overrides if override.key not in findings.judged]
    if overrides := [str(override) for override in (*findings.overrides, *logged)]:
        message = (
            f"The host's sysctl files win over the profile: {' | '.join(overrides[:MAX_QUOTES])}."
            " Edit them, or set reapply_sysctl to false."
        )
        return condition(DEGRADED, True, "TunedSysctlOverride", message)
    if findings.contested:
        return condition(DEGRADED, True, "TunedDrift", _contest(findings))
    if load.warnings:
        message = f"TuneD logged warnings: {' | '.join(load.warnings)}"
        return condition(DEGRADED, False, "TunedWarning", message)
    return condition(DEGRADED, False, AS_EXPECTED, "TuneD logged no errors or warnings.")


def _notes(findings: Findings) -> list[Condition]:
    notes = []
    if findings.contested:
        message = " ".join(filter(None, (_contest(findings), _change(findings))))
        notes.append(condition(DRIFTED, True, "Contested", message))
    elif findings.changed:
        notes.append(condition(DRIFTED, True, "Changed", _change(findings)))
    elif findings.repaired:
        names = name_some(findings.repaired, _NAMES_WIDTH)
        message = f"Changed by something else, and since set back: {names}."
        notes.append(condition(DRIFTED, False, "Repaired", message))
    if findings.forwarding_kept:
        names = name_some(findings.forwarding_kept, _NAMES_WIDTH)
        message = (
            f"The host's sysctl files would turn off the forwarding that pods need: {names}."
            " The agent leaves it on, but `sysctl --system` would not. Remove those lines."
        )
        notes.append(condition(FORWARDING_KEPT, True, "HostSysctlIgnored", message))
    return notes


def _change(findings: Findings) -> str:
    if not findings.changed:
        return ""
    return (
        f"No longer as the profile asks: {name_some(findings.changed, _NAMES_WIDTH)}."
        " Set that back, or delete the agent's pod to have the profile applied again."
    )


def _contest(findings: Findings) -> str:
    return (
        f"Something else keeps changing {name_some(findings.contested, _NAMES_WIDTH)}, and the"
        f" agent gave up after {MAX_REPAIRS} repairs. Stop it, or take that out of the profile."
    )
