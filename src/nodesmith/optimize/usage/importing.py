"""Histories from the cAdvisor series that Prometheus has collected."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from typing import NamedTuple

import numpy as np

from nodesmith.kube.view import View
from nodesmith.optimize.settings import UsageSettings
from nodesmith.optimize.usage.history import HOUR, THROTTLING_HOURS, History
from nodesmith.optimize.usage.owners import Owner, former_owner, live_owner
from nodesmith.optimize.usage.prometheus import MAX_POINTS, Prometheus, Series, any_of, quoted
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.optimize.usage.table import Floats

# What one reply should hold. More would stall the loop while it is decoded.
PAGE_POINTS = 200_000
PAGE_SERIES = 2_000
# A rate needs two scrapes, which can be a minute apart.
_SHORTEST_WINDOW = 120
_MEMORY = "container_memory_working_set_bytes"
_OWNED = {
    "Pod": "pod",
    "ReplicaSet": "replicaset",
    "Job": "job_name",
    "ReplicationController": "replicationcontroller",
}

# A namespace, a pod and a container.
_Replica = tuple[str, str, str]
_Grid = dict[_Replica, Floats]


class Page(NamedTuple):
    namespaces: tuple[str, ...]
    times: range


class Importer:
    """Collects pages in `store`. A page that fails adds nothing, and can be read again.

    With a `view`, only its workloads are kept. Times that a history in `known` spans are skipped.
    """

    def __init__(
        self,
        prometheus: Prometheus,
        settings: UsageSettings,
        view: View | None = None,
        known: UsageStore | None = None,
    ) -> None:
        self.store = UsageStore()
        self._prometheus = prometheus
        self._settings = settings
        self._view = view
        self._known = known
        self._spans: dict[ContainerKey, tuple[float, float]] = {}
        self._step = int(settings.step.total_seconds())
        self._window = f"[{max(self._step, _SHORTEST_WINDOW)}s]"
        self._throttling_since = 0

    @property
    def has_samples(self) -> bool:
        return bool(self._spans)

    async def plan(self, after: float, until: float, namespace: str = "") -> list[Page]:
        """Cover the whole multiples of the step in this time."""
        step = self._step
        times = range(int(after // step + 1) * step, int(until) + 1, step)
        if not times:
            return []
        self._throttling_since = times[-1] - THROTTLING_HOURS * HOUR
        memory = self._series(_MEMORY, [namespace] if namespace else ())
        names = await self._prometheus.label_values(
            "namespace", memory, times[0] - max(step, _SHORTEST_WINDOW), times[-1]
        )
        counts = await self._prometheus.query(f"count by (namespace) ({memory})", times[-1])
        sizes = {each.labels.get("namespace"): int(each.value) for each in counts}
        pages = []
        for batch, size in _batches({name: sizes.get(name, 1) for name in sorted(names)}):
            points = max(1, min(MAX_POINTS, PAGE_POINTS // size))
            pages += [Page(batch, times[n : n + points]) for n in range(0, len(times), points)]
        return pages

    async def read(self, page: Page) -> None:
        def over(function: str, metric: str) -> str:
            return f"{function}({self._series(metric, page.namespaces)}{self._window})"

        cpu = await self._grid(over("rate", "container_cpu_usage_seconds_total"), page.times)
        memory = await self._grid(over("max_over_time", _MEMORY), page.times)
        throttled: _Grid = {}
        limits: _Grid = {}
        if self._settings.throttling and page.times[-1] >= self._throttling_since:
            lost = over("rate", "container_cpu_cfs_throttled_seconds_total")
            throttled = await self._grid(lost, page.times)
        if throttled:
            most, least = (
                over(f"{end}_over_time", "container_spec_cpu_quota") for end in ("max", "min")
            )
            period = over("max_over_time", "container_spec_cpu_period")
            # A step in which the limit changed has none.
            limits = await self._grid(f"({most} == {least}) / {period} * 1000", page.times)
        workloads = await self._by_workload(page, list(cpu | memory))
        times = np.array(page.times, np.float64)
        gap = np.full(len(times), np.nan)
        for key, replicas in workloads.items():
            grids = (cpu, memory, throttled, limits)
            values = np.array([[grid.get(each, gap) for each in replicas] for grid in grids])
            self._record(key, times, values)
            await asyncio.sleep(0)

    def _record(self, key: ContainerKey, times: Floats, values: Floats) -> None:
        """`values` is by measure, replica and time."""
        first, last = self._span(key)
        values[:, :, (times >= first) & (times <= last)] = np.nan
        cores, memory, throttled, limits = values
        samples = np.array((np.broadcast_to(times, cores.shape), cores * 1000, memory))
        samples[2, memory == 0] = np.nan
        steps = np.array((samples[0], throttled * self._step, cores * self._step, limits))
        if self._settings.replicas == "busiest":
            samples = np.fmax.reduce(samples, axis=1, keepdims=True)
        samples = samples[:, np.isfinite(samples[1:]).any(axis=0)]
        steps = steps[:, np.isfinite(steps).all(axis=0)]
        if samples.shape[1] > 100:
            self.store.add(key, History.from_samples(*samples) + History.from_throttling(*steps))
        elif samples.size:
            self.store.record(key, samples.T.ravel().tolist(), steps.T.ravel().tolist())

    def _span(self, key: ContainerKey) -> tuple[float, float]:
        if key not in self._spans:
            known = self._known.history(key) if self._known else None
            self._spans[key] = (known.first, known.last) if known else (np.inf, -np.inf)
        return self._spans[key]

    def _series(self, metric: str, namespaces: Sequence[str], *, containers: bool = True) -> str:
        matchers = [f"{name}={quoted(value)}" for name, value in self._settings.labels.items()]
        if namespaces:
            matchers.append(f"namespace=~{any_of(namespaces)}")
        if containers:
            # The others are totals of a pod or a node, and pause containers.
            matchers += ['pod!=""', 'container!=""', 'container!="POD"']
        return f"{metric}{{{','.join(matchers)}}}"

    async def _grid(self, expression: str, times: range) -> _Grid:
        # A restart, or a second scrape job, gives one container several series.
        query = f"max by (namespace, pod, container) ({expression})"
        grid: _Grid = {}
        pages = self._prometheus.query_range(query, times[0], times[-1], times.step)
        async with aclosing(pages):
            async for page in pages:
                await asyncio.to_thread(_fill, grid, page, times)
        return grid

    async def _by_workload(
        self, page: Page, replicas: Sequence[_Replica]
    ) -> dict[ContainerKey, list[_Replica]]:
        owners = {each[:2]: live_owner(self._view, *each[:2]) for each in replicas}
        if gone := [pod for pod, owner in owners.items() if owner is None]:
            recorded = await self._recorded_owners(sorted({pod[0] for pod in gone}), page.times)
            owners |= {pod: former_owner(self._view, recorded, *pod) for pod in gone}
        workloads: dict[ContainerKey, list[_Replica]] = {}
        for replica in replicas:
            if owner := owners[replica[:2]]:
                key = ContainerKey(replica[0], *owner, replica[2])
                workloads.setdefault(key, []).append(replica)
        return workloads

    async def _recorded_owners(
        self, namespaces: Sequence[str], times: range
    ) -> dict[tuple[str, Owner], Owner]:
        """Ask the series of kube-state-metrics, which may be absent."""
        recorded = {}
        for kind, label in _OWNED.items():
            series = self._series(f"kube_{kind.lower()}_owner", namespaces, containers=False)
            # In slices of an hour: one range over the whole page could pass the limit on samples.
            query = (
                f"max by (namespace, {label}, owner_kind, owner_name, owner_is_controller)"
                f" (last_over_time({series}[1h]))"
            )
            start = times[0] - times.step
            async for page in self._prometheus.query_range(query, start, times[-1] + HOUR, HOUR):
                for each in page:
                    get = each.labels.get
                    if get("owner_is_controller") != "false":
                        owned = get("namespace", ""), (kind, get(label, ""))
                        recorded[owned] = get("owner_kind", ""), get("owner_name", "")
        return recorded


async def read_histories(
    prometheus: Prometheus,
    start: float,
    end: float,
    *,
    settings: UsageSettings = UsageSettings(),  # noqa: B008 - It is frozen.
    view: View | None = None,
    namespace: str = "",
) -> UsageStore:
    """Return the history of each container in this time. No cluster is needed."""
    importer = Importer(prometheus, settings, view)
    for page in await importer.plan(start, end, namespace):
        await importer.read(page)
    importer.store.set_loaded()
    return importer.store


def _batches(sizes: Mapping[str, int]) -> Iterator[tuple[tuple[str, ...], int]]:
    batch: list[str] = []
    total = 0
    for namespace, size in sizes.items():
        if batch and total + size > PAGE_SERIES:
            yield tuple(batch), total
            batch, total = [], 0
        batch.append(namespace)
        total += size
    if batch:
        yield tuple(batch), total


def _fill(grid: _Grid, page: Sequence[Series], times: range) -> None:
    for series in page:
        get = series.labels.get
        replica = get("namespace", ""), get("pod", ""), get("container", "")
        if replica not in grid:
            grid[replica] = np.full(len(times), np.nan)
        at, values = np.array(series.points).reshape(-1, 2).T
        index = ((at - times[0]) / times.step).round().astype(np.int64)
        # A caching proxy may answer for a wider range than it was asked.
        inside = (index >= 0) & (index < len(times))
        grid[replica][index[inside]] = values[inside]
