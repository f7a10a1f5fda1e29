"""The OOM kills that a pod's status shows. No I/O."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from nodesmith.errors import InputError
from nodesmith.kube.quantity import parse_quantity
from nodesmith.optimize.kinds import Amounts, Pod


class OomKill(NamedTuple):
    """With the container's memory at the time. Zero stands for none."""

    at: float
    pod: str = ""
    limit_bytes: int = 0
    request_bytes: int = 0


def has_restarted_or_ended(pod: Pod) -> bool:
    """Few pods have, and only those can show a kill."""
    for status in pod.status.container_statuses + pod.status.init_container_statuses:
        if status.last_state.terminated or status.state.terminated:
            return True
    return False


def new_oom_kills(before: Pod | None, pod: Pod) -> list[tuple[str, OomKill]]:
    """Return the kills, with their containers' names, that `before` did not show yet."""
    if not (shown := set(_shown(pod))):
        return []
    kills = []
    for name, at in sorted(shown.difference(_shown(before) if before else ())):
        status = pod.container_status(name)
        specs = (*pod.spec.containers, *pod.spec.init_containers)
        asked = next((each.resources for each in specs if each.name == name), None)
        # While it is being resized, only the status says what a container runs with.
        if size := (status and status.resources) or asked:
            kills.append(
                (name, OomKill(at, pod.name, _memory(size.limits), _memory(size.requests)))
            )
    return kills


def _shown(pod: Pod) -> Iterator[tuple[str, float]]:
    for status in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        for end in (status.last_state.terminated, status.state.terminated):
            if end and end.reason == "OOMKilled" and (at := end.finished_at or end.started_at):
                yield status.name, at.timestamp()


def _memory(amounts: Amounts) -> int:
    """The API server takes amounts that no machine has, and that no checkpoint can hold."""
    with suppress(InputError):
        if 0 <= (value := parse_quantity(amounts.get("memory", "0")).value) < 2**63:
            return value
    return 0
