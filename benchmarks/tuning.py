"""Tuning a large cluster: memory, the first Profiles, and the reaction to one node's change."""

import asyncio
import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from benchmarks.bare import send_all
from benchmarks.population import node_name, populate
from benchmarks.report import Figure, peak_memory_mib, percentile, progress
from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import Cache, open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace, Node, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Json, Key, to_json
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope, collection_path
from nodesmith.kube.view import Index
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.process import Process
from nodesmith.tuning.api import Profile, Tuned

ROUNDS = 3
WRITER_COUNTS = (8, 16, 32)
RELABELS = 300
PATIENCE = 300
BY_PROFILE = Index(Profile, lambda found: [found.spec.config.tuned_profile] if found.spec else [])
POD_RULE = {
    "profile": "by-pod",
    "priority": 15,
    "match": [{"label": "app", "value": "app-0", "type": "pod"}],
}


async def measure(nodes: int, pods: int) -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory), ensure_binaries(), controllers=False) as plane,
    ):
        async with (
            Client(await load_credentials(plane.kubeconfig)) as client,
            open_cache(client) as cache,
        ):
            progress(f"Creating {nodes} nodes and {pods} pods")
            await install_crds(client)
            await populate(await client.credentials.current(), nodes, pods)
            size = len(await client.request("GET", "/api/v1/namespaces/default/pods/pod-0"))
            progress(f"A pod is {size} bytes of JSON")
            bench = _Bench(plane, client, cache, nodes)
            async with cache.watch(Profile, handler=bench.notice) as profiles:
                await profiles.synced()
                return await bench.run()


class _Bench:
    def __init__(self, plane: ControlPlane, client: Client, cache: Cache, nodes: int) -> None:
        self._plane = plane
        self._client = client
        self._cache = cache
        self._nodes = nodes
        self._changed = asyncio.Event()
        self._namespace = ""
        self._serial = itertools.count()
        self._count = 0

    def notice(self, change: Change[Profile]) -> None:
        if change.old is None and change.latest.key.namespace == self._namespace:
            self._count += 1
        self._changed.set()

    async def run(self) -> list[Figure]:
        progress("Starting kube-scheduler")
        scheduler = await self._scheduler_peak()
        progress("Timing the first Profiles, in turns with a bare client")
        running, by_label, by_pod, bare = [], [], [], {writers: [] for writers in WRITER_COUNTS}
        for _ in range(ROUNDS):
            running.append(await self._time_running_operator())
            for rules, times in (([], by_label), ([POD_RULE], by_pod)):
                await self._prepare(rules)
                with self._operator():
                    times.append(await self._time_until_all_exist())
            for writers, times in bare.items():
                times.append(await self._bare_writes(writers))
        floor = min(map(statistics.median, bare.values()))
        progress("Timing relabelled nodes")
        await self._prepare([POD_RULE])
        with self._operator() as operator:
            await self._time_until_all_exist()
            idle = [await self._relabel(next(self._serial)) for _ in range(RELABELS)]
            busy = await self._relabel_while_all_change()
            memory = peak_memory_mib(operator.pid)
        return [
            Figure("Peak memory, pods cached", memory, "MiB", scheduler, "kube-scheduler", 0.5),
            Figure(
                "Tuned applied to all Profiles",
                statistics.median(running),
                "s",
                floor,
                "bare client",
                1.5,
            ),
            Figure(
                "Process start to all Profiles",
                statistics.median(by_label),
                "s",
                floor,
                "bare client",
                1.5,
            ),
            Figure(
                "The same, listing all pods first",
                statistics.median(by_pod),
                "s",
                floor,
                "bare client",
            ),
            Figure("One node relabelled, idle: median", percentile(idle, 0.5), "ms"),
            Figure("One node relabelled, idle: p99", percentile(idle, 0.99), "ms", target=50),
            Figure("While all others change: median", percentile(busy, 0.5), "ms"),
            Figure("While all others change: p99", percentile(busy, 0.99), "ms", target=250),
        ]

    async def _scheduler_peak(self) -> float:
        """It schedules nothing until its caches are full, so a bound pod shows that they are."""
        pid = self._plane.start_scheduler()
        spec = {"containers": [{"name": "probe", "image": "probe"}]}
        await self._client.create(
            Pod, {"metadata": {"name": "probe", "namespace": "default"}, "spec": spec}
        )
        async with asyncio.timeout(PATIENCE):
            while not (await self._client.get(Pod, "probe", "default")).spec.node_name:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        return peak_memory_mib(pid)

    async def _new_namespace(self) -> None:
        self._namespace, self._count = f"round-{next(self._serial)}", 0
        await self._client.create(Namespace, {"metadata": {"name": self._namespace}})

    async def _prepare(self, rules: list[Json]) -> None:
        await self._new_namespace()
        await self._apply(
            "rules", {"profile": "marked", "priority": 10, "match": [{"label": "marked"}]}, *rules
        )

    async def _apply(self, name: str, *rules: Json) -> None:
        text = "[main]\ninclude=openshift-node\n[sysctl]\nvm.max_map_count=262144\n"
        spec = {
            "profile": [{"name": rule["profile"], "data": text} for rule in rules],
            "recommend": rules,
        }
        await self._client.apply(
            Tuned, {"metadata": {"name": name, "namespace": self._namespace}, "spec": spec}
        )

    @contextlib.contextmanager
    def _operator(self, *more: str) -> Iterator[Process]:
        flags = [
            *more,
            "--only=tuning",
            "--health-port=0",
            "--metrics-port=0",
            f"--tuning-namespace={self._namespace}",
        ]
        operator = Process(
            [*NODESMITH, "operator", "--kubeconfig", self._plane.kubeconfig, *flags],
            log=self._plane.logs / "operator.log",
            cwd=self._plane.directory,
        )
        try:
            yield operator
        finally:
            operator.kill()

    async def _time_running_operator(self) -> float:
        """As after `install`: no node has a Profile until a Tuned selects it."""
        settings = self._plane.directory / "settings.yaml"
        settings.write_text("tuning: {stock: false}")
        await self._prepare([])
        with self._operator(f"--config={settings}"):
            # Once the last node listed has been served and released, the operator is at rest.
            last = Key(node_name(self._nodes - 1))
            for mark, profiles in (("", 1), (None, 0)):
                await self._client.patch(Node, last, {"metadata": {"labels": {"marked": mark}}})
                await self._until(
                    lambda count=profiles: len(self._cache.list(Profile, self._namespace)) == count
                )
            self._count, started = 0, time.monotonic()
            await self._apply("everyone", {"profile": "everyone", "priority": 12})
            await self._time_until_all_exist()
            return time.monotonic() - started

    async def _time_until_all_exist(self) -> float:
        started = time.monotonic()
        await self._until(lambda: self._count == self._nodes)
        return time.monotonic() - started

    async def _bare_writes(self, writers: int) -> float:
        """Create copies of the Profiles that the operator has just made, under the same watch."""
        bodies = [to_json(found) for found in self._cache.list(Profile, self._namespace)]
        await self._new_namespace()
        for body in bodies:
            kept = ("name", "annotations", "ownerReferences")
            body["metadata"] = {field: body["metadata"][field] for field in kept}
        path = collection_path(Profile.resource, self._namespace)
        writes = [("POST", path, "application/json", msgspec.json.encode(body)) for body in bodies]
        seconds = await send_all(await self._client.credentials.current(), writes, writers)
        await self._time_until_all_exist()
        return seconds

    async def _relabel(self, serial: int) -> float:
        """Return the milliseconds from sending a Node's patch to seeing its new Profile."""
        name = node_name(serial * 7 % self._nodes)

        def is_marked() -> bool:
            profile = self._cache.get(Profile, name, self._namespace)
            return bool(profile and profile.spec and profile.spec.config.tuned_profile == "marked")

        mark = not is_marked()
        started = time.monotonic()
        await self._client.patch(
            Node, Key(name), {"metadata": {"labels": {"marked": "" if mark else None}}}
        )
        await self._until(lambda: is_marked() == mark)
        return (time.monotonic() - started) * 1000

    async def _relabel_while_all_change(self) -> list[float]:
        await self._unmark_all()
        latencies: list[float] = []
        while len(latencies) < RELABELS:
            name = f"everyone-{next(self._serial)}"
            await self._apply("everyone", {"profile": name, "priority": 12})
            await self._until(lambda name=name: self._using(name) > 0)
            while self._using(name) + self._using("marked") < self._nodes:
                # There and back again, so that the next move again has every other node to change.
                serial = next(self._serial)
                latencies += [await self._relabel(serial), await self._relabel(serial)]
        return latencies

    async def _unmark_all(self) -> None:
        for node in await self._client.list(Node, Scope(label_selector="marked")):
            await self._client.patch(Node, node.key, {"metadata": {"labels": {"marked": None}}})
        await self._until(lambda: self._using("marked") == 0)

    def _using(self, profile: str) -> int:
        return len(self._cache.lookup(BY_PROFILE, profile))

    async def _until(self, holds: Callable[[], bool]) -> None:
        async with asyncio.timeout(PATIENCE):
            while not holds():
                self._changed.clear()
                await self._changed.wait()
