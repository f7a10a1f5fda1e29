"""Simulated usage, in the form of a kubelet's /stats/summary."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from nodesmith.errors import InputError
from nodesmith.kube.meta import Json
from nodesmith.kube.quantity import parse_quantity
from nodesmith.sandbox.node.api import CPU_ANNOTATION, MEMORY_ANNOTATION, Container, Pod
from nodesmith.sandbox.node.pod import PodWorker


@dataclass(frozen=True, slots=True)
class Usage:
    nano_cores: int = 0
    memory_bytes: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.nano_cores + other.nano_cores, self.memory_bytes + other.memory_bytes)


_SYSTEM = Usage(nano_cores=100 * 10**6, memory_bytes=512 * 2**20)


def container_usage(pod: Pod, container: Container) -> Usage:
    """Return what the pod's annotations say that each container uses, or else half its request."""

    def nanos(annotation: str, resource: str) -> int:
        try:
            return max(0, parse_quantity(pod.metadata.annotations[annotation]).nanos)
        except (KeyError, InputError):
            return parse_quantity(container.resources.requests.get(resource, "0")).nanos // 2

    return Usage(nanos(CPU_ANNOTATION, "cpu"), nanos(MEMORY_ANNOTATION, "memory") // 10**9)


class Meter:
    """Adds up CPU time between readings, so that counters never fall when usage does."""

    def __init__(self, node: str, memory_bytes: int, started: datetime) -> None:
        self._node = node
        self._memory_bytes = memory_bytes
        self._started = started
        self._counters: dict[str, tuple[datetime, int]] = {}

    def summary(self, workers: Iterable[PodWorker], now: datetime) -> Json:
        previous, self._counters = self._counters, {}

        def stats(name: str, started: datetime, usage: Usage) -> Json:
            since, total = previous.get(name, (started, 0))
            total += int(usage.nano_cores * max(0, (now - since).total_seconds()))
            self._counters[name] = (now, total)
            memory = dict.fromkeys(
                ("usageBytes", "workingSetBytes", "rssBytes"), usage.memory_bytes
            )
            cpu = {"usageNanoCores": usage.nano_cores, "usageCoreNanoSeconds": total}
            return {
                "startTime": started,
                "cpu": {"time": now, **cpu},
                "memory": {"time": now, **memory},
            }

        pods, on_node = [], _SYSTEM
        for worker in workers:
            pod, uid = worker.pod, worker.pod.metadata.uid
            running = [each.spec for each in worker.containers if each.is_running]
            used = {spec.name: container_usage(pod, spec) for spec in running}
            if not used:
                continue
            total = sum(used.values(), Usage())
            on_node += total
            containers = [
                {"name": name, **stats(f"{uid}/{name}", worker.started, usage)}
                for name, usage in used.items()
            ]
            reference = {"name": pod.name, "namespace": pod.metadata.namespace, "uid": uid}
            pods.append(
                {"podRef": reference, "containers": containers, **stats(uid, worker.started, total)}
            )
        node = {"nodeName": self._node, **stats("", self._started, on_node)}
        node["memory"]["availableBytes"] = max(0, self._memory_bytes - on_node.memory_bytes)
        return {"node": node, "pods": pods}
