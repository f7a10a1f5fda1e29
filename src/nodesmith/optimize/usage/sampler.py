"""Samples each node once an interval. One that does not answer leaves a gap."""

import asyncio
import math
import time
import zlib
from dataclasses import dataclass

import msgspec
import structlog

from nodesmith.errors import NodesmithError
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.tasks import task_group
from nodesmith.kube.view import View
from nodesmith.optimize.kinds import PODS_BY_NODE, Node, Pod
from nodesmith.optimize.settings import UsageSettings
from nodesmith.optimize.usage.cadvisor import Counters, growth
from nodesmith.optimize.usage.kubelets import Kubelets
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.optimize.usage.summary import Instance, Reading, cpu_millis
from nodesmith.optimize.workloads import workload_of
from nodesmith.runtime.turns import turns

log = structlog.get_logger()

# In intervals.
_LONGEST_MEAN = 5
_LONGEST_DELAY = 0.5
_NOTHING = msgspec.msgpack.encode({})
_READINGS = msgspec.msgpack.Decoder(dict[Instance, Reading])
_COUNTERS = msgspec.msgpack.Decoder(dict[Instance, Counters])

# By namespace and name.
_Pods = dict[tuple[str, str], Pod]


@dataclass(slots=True)
class _NodeState:
    # The last replies, encoded: as objects they would take several times the memory.
    readings: bytes = _NOTHING
    counters: bytes = _NOTHING
    is_busy: bool = False
    is_failing: bool = False


def phase_of(node: str) -> float:
    """Return when in each interval a node is read, from 0 to 1. It is the same after a restart."""
    return zlib.crc32(node.encode()) / 2**32


class Sampler:
    def __init__(
        self, kubelets: Kubelets, view: View, store: UsageStore, settings: UsageSettings
    ) -> None:
        self._kubelets = kubelets
        self._view = view
        self._store = store
        self._settings = settings
        self._interval = settings.interval.total_seconds()
        self._nodes: dict[str, _NodeState] = {}
        self._busiest: dict[ContainerKey, tuple[float, float, float]] = {}

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        async with task_group() as tasks:
            while True:
                began = clock()
                latest = began + _LONGEST_DELAY * self._interval
                names = sorted((node.name for node in self._view.list(Node)), key=phase_of)
                self._nodes = {name: self._nodes.get(name) or _NodeState() for name in names}
                for name, state in self._nodes.items():
                    await asyncio.sleep(began + phase_of(name) * self._interval - clock())
                    # Beside a plan, so many replies would hold up urgent work. The rest move back.
                    began += await turns().after_threads(at_most=latest - began)
                    if not state.is_busy:
                        state.is_busy = True
                        tasks.create_task(self._visit(name, state))
                await asyncio.sleep(began + self._interval - clock())
                busiest, self._busiest = self._busiest, {}
                for key, sample in busiest.items():
                    self._store.record(key, sample)
                    await asyncio.sleep(0)

    async def _visit(self, name: str, state: _NodeState) -> None:
        try:
            node = self._view.get(Node, name)
            pods = self._pods_on(name)
            if node and pods and not node.is_down:
                await self._sample(node, state)
                if self._settings.throttling and any(map(_has_cpu_limit, pods)):
                    await self._measure_throttling(node, state)
                else:
                    state.counters = _NOTHING
                if state.is_failing:
                    log.info("usage is read again", node=name)
                state.is_failing = False
        except NodesmithError as error:
            if not state.is_failing:
                log.warning("usage not read", node=name, error=str(error))
            state.is_failing = True
        finally:
            state.is_busy = False

    async def _sample(self, node: Node, state: _NodeState) -> None:
        readings = await self._kubelets.summary(node)
        earlier, state.readings = _READINGS.decode(state.readings), msgspec.msgpack.encode(readings)
        # By our clock: one node's wrong date must not expire a whole workload's history.
        now, pods = time.time(), _by_name(self._pods_on(node.name))
        for instance, reading in readings.items():
            before = earlier.get(instance)
            is_repeated = before is not None and before[:3] == reading[:3]
            if is_repeated or not (key := self._key(pods, instance, reading.pod_uid)):
                continue
            cpu = cpu_millis(before, reading, _LONGEST_MEAN * self._interval)
            if math.isnan(cpu) and math.isnan(reading.memory_bytes):
                continue
            if self._settings.replicas == "all":
                self._store.record(key, (now, cpu, reading.memory_bytes))
            else:
                _, most_cpu, most_memory = self._busiest.get(key, (now, -1, -1))
                # `max` keeps its first argument against NaN, and a history takes -1 for a gap.
                self._busiest[key] = now, max(most_cpu, cpu), max(most_memory, reading.memory_bytes)

    async def _measure_throttling(self, node: Node, state: _NodeState) -> None:
        counters = await self._kubelets.cadvisor(node)
        earlier, state.counters = _COUNTERS.decode(state.counters), msgspec.msgpack.encode(counters)
        now, pods = time.time(), _by_name(self._pods_on(node.name))
        for instance, current in counters.items():
            if (step := growth(earlier.get(instance), current)) and (
                key := self._key(pods, instance)
            ):
                self._store.record(key, steps=(now, *step, current.limit_millis))

    def _pods_on(self, node: str) -> list[Pod]:
        """A kubelet speaks only for the pods that the API has on its node."""
        return [pod for pod in self._view.lookup(PODS_BY_NODE, node) if not pod.is_finished]

    def _key(self, pods: _Pods, instance: Instance, uid: str = "") -> ContainerKey | None:
        if (pod := pods.get((instance.namespace, instance.pod))) is None:
            return None
        # The kubelet knows a static pod by another UID than its mirror's.
        if uid and uid != pod.metadata.uid and not pod.is_mirror:
            return None
        if instance.container not in [each.name for each in pod.spec.running_containers]:
            return None
        try:
            return ContainerKey.of(workload_of(self._view, pod), instance.container)
        except UnknownStateError:
            return None


def _by_name(pods: list[Pod]) -> _Pods:
    return {(pod.metadata.namespace, pod.metadata.name): pod for pod in pods}


def _has_cpu_limit(pod: Pod) -> bool:
    return any("cpu" in each.resources.limits for each in pod.spec.running_containers)
