"""What a kubelet reports of a pod, given the state of its containers. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from nodesmith.kube.meta import Json, to_json
from nodesmith.sandbox.network.addresses import Place
from nodesmith.sandbox.node.admission import Failure
from nodesmith.sandbox.node.api import Container
from nodesmith.sandbox.node.resizing import PENDING


@dataclass
class ContainerState:
    """A container's progress. It is `terminated` only once it will not be started again.

    Its `spec` has the size that it runs with, which follows the pod's once a resize is granted.
    """

    spec: Container
    is_init: bool = False
    restarts: int = 0
    has_passed_probe: bool = True
    current: Json = field(default_factory=lambda: {"waiting": {"reason": "ContainerCreating"}})
    last: Json = field(default_factory=dict)

    @property
    def is_sidecar(self) -> bool:
        return self.is_init and self.spec.restart_policy == "Always"

    @property
    def is_prerequisite(self) -> bool:
        return self.is_init and not self.is_sidecar

    @property
    def is_running(self) -> bool:
        return "running" in self.current

    @property
    def is_ready(self) -> bool:
        return self.is_running and self.has_passed_probe

    @property
    def exit_code(self) -> int | None:
        code: int | None = self.current.get("terminated", {}).get("exitCode")
        return code

    def wait(self, reason: str, message: str) -> None:
        if self.exit_code is not None:
            self.last = self.current
        self.current = {"waiting": {"reason": reason, "message": message}}

    def start(self, at: datetime) -> None:
        self.restarts += bool(self.last)
        self.current = {"running": {"startedAt": at}}

    def restart_after_oom_kill(self, at: datetime) -> None:
        self.end(137, at)
        self.current["terminated"]["reason"] = "OOMKilled"
        self.last = self.current
        self.start(at)

    def end(self, code: int, at: datetime, message: str = "") -> None:
        self.current = {
            "terminated": {
                **self.current.get("running", {}),
                "finishedAt": at,
                "exitCode": code,
                "reason": "Error" if code else "Completed",
                "message": message,
            }
        }


def should_restart(policy: str, exit_code: int) -> bool:
    return policy == "Always" or (policy == "OnFailure" and exit_code != 0)


def phase(containers: Sequence[ContainerState]) -> str:
    if any(each.is_prerequisite and each.exit_code for each in containers):
        return "Failed"
    main = [each for each in containers if not each.is_init]
    if all(each.exit_code is not None for each in main):
        return "Failed" if any(each.exit_code for each in main) else "Succeeded"
    if any("waiting" in each.current and not each.last for each in main):
        return "Pending"
    return "Running"


def conditions(containers: Sequence[ContainerState]) -> dict[str, bool]:
    ready = all(each.is_ready for each in containers if not each.is_prerequisite)
    return {
        "Initialized": all(each.exit_code == 0 for each in containers if each.is_prerequisite),
        "ContainersReady": ready,
        "Ready": ready,
    }


class StatusReport:
    """Remembers when each condition last changed."""

    def __init__(self, started: datetime) -> None:
        self._started = started
        self.resize_refusal: Json | None = None
        self._conditions: dict[str, Json] = {}

    def of(
        self,
        containers: Sequence[ContainerState],
        place: Place,
        now: datetime,
        failure: Failure | None,
    ) -> Json:
        for name, holds in conditions(containers).items():
            if self._conditions.get(name, {}).get("status") != str(holds):
                condition = {"type": name, "status": str(holds), "lastTransitionTime": now}
                self._conditions[name] = condition
        return {
            "phase": phase(containers),
            **({"phase": "Failed", **failure._asdict()} if failure else {}),
            "conditions": [
                *self._conditions.values(),
                self.resize_refusal or {"type": PENDING, "$patch": "delete"},
            ],
            "startTime": self._started,
            "hostIP": place.host.reported,
            "podIP": place.pod.reported,
            "initContainerStatuses": [_status(each) for each in containers if each.is_init],
            "containerStatuses": [_status(each) for each in containers if not each.is_init],
        }


def _status(container: ContainerState) -> Json:
    return {
        "name": container.spec.name,
        "image": container.spec.image,
        "imageID": "",
        "started": container.is_running,
        "ready": container.exit_code == 0 if container.is_prerequisite else container.is_ready,
        "restartCount": container.restarts,
        "state": container.current,
        "lastState": container.last,
        "allocatedResources": container.spec.resources.requests,
        "resources": to_json(container.spec.resources),
    }
