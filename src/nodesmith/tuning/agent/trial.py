"""The loads of a tuning that TuneD has yet to apply, and when to give it up.

The old tuning is undone before each, so they are counted on the host: a profile can take the agent
down with TuneD, as by using up the pod's memory.
"""

from msgspec.structs import replace

from nodesmith.kube.meta import Model
from nodesmith.tuning.agent.steps import Tuning
from nodesmith.tuning.agent.tuned_log import End, Load

# By the last of these, a slow profile has had the longest silence that is allowed.
MAX_LOADS = 4


class Trial(Model):
    tuning: Tuning
    loads: int = 1
    # TuneD itself said that it cannot load it.
    refused: bool = False
    # Why the latest load came to nothing. It is written before that load begins.
    cause: str = "the agent stopped during it"


def begun(trial: Trial | None, tuning: Tuning) -> Trial:
    return Trial(tuning=tuning, loads=trial.loads + 1 if trial and trial.tuning == tuning else 1)


def ended(trial: Trial | None, load: Load) -> Trial | None:
    if trial is None or load.end is End.APPLIED:
        return None
    if load.end is End.FAILED:
        return replace(trial, refused=True, cause=load.cause)
    cause = "TuneD fell silent" if load.end is End.SILENT else f"TuneD exited: {load.cause}"
    return replace(trial, cause=cause)


def rejection(trial: Trial | None, wanted: Tuning) -> Load | None:
    """Return the failure to report, if `wanted` is to be given up."""
    if trial is None or trial.tuning != wanted:
        return None
    if trial.refused:
        return Load(End.FAILED, trial.cause)
    if trial.loads >= MAX_LOADS:
        return Load(End.FAILED, f"{MAX_LOADS} loads did not finish. The last: {trial.cause}")
    return None
