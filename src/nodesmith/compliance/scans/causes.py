"""Why a pod does not get on, in words for the scan's status. No I/O."""

from datetime import datetime

from nodesmith.compliance.pods.parts import COPY_CONTAINER
from nodesmith.compliance.scans.kinds import ContainerDetail, ContainerStatus, ScanPod
from nodesmith.runtime.conditions import find, shorten

_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_MAX_QUOTED = 400


def why_unschedulable(pod: ScanPod) -> str:
    scheduled = find(pod.status.conditions, "PodScheduled")
    if scheduled and scheduled.status == "False" and scheduled.reason == "Unschedulable":
        return shorten(scheduled.message, _MAX_QUOTED) or scheduled.reason
    return ""


def why_stuck(pod: ScanPod) -> str:
    """Return nothing for a pod that is merely slow."""
    if pod.status.reason:
        return _joined(pod.status.reason, pod.status.message)
    for container in pod.containers:
        if cause := _ending(container, container.state.terminated):
            return cause
        waiting = container.state.waiting
        if waiting and waiting.reason not in _ORDINARY_WAITS:
            return _ending(container, container.last_state.terminated) or _joined(
                f"container {container.name} waits in {waiting.reason}", waiting.message
            )
    return why_unschedulable(pod)


def state_of(pod: ScanPod) -> str:
    """Like `why_stuck`, but always with something to say."""
    return why_stuck(pod) or f"its phase is {pod.status.phase or 'Pending'}"


def finished_at(pod: ScanPod) -> datetime | None:
    endings = filter(None, (container.state.terminated for container in pod.containers))
    return max(filter(None, (ending.finished_at for ending in endings)), default=None)


def _ending(container: ContainerStatus, ending: ContainerDetail | None) -> str:
    if ending is None or not ending.exit_code:
        return ""
    subject = f"container {container.name}"
    if container.name == COPY_CONTAINER:
        subject = "copying the content from its image"
    text = f"{subject} ended with exit code {ending.exit_code}"
    if ending.reason == "OOMKilled":
        return f"{text} (OOMKilled): it needs more memory than its limit, or its node, allows"
    # The message is the end of the log, whose last line gives the cause.
    return _joined(text, ending.message.strip().rpartition("\n")[2])


def _joined(text: str, detail: str) -> str:
    return f"{text}: {shorten(detail, _MAX_QUOTED)}" if detail else text
