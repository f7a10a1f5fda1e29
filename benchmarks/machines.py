"""A pool of machines on a cloud that answers at once, from its manifest until all are Running."""

import asyncio
import contextlib
import copy
import itertools
import socket
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bare import Write, send_all, send_chains
from benchmarks.report import Figure, progress
from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace, Node, Secret
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Json
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.machines.api import MachineClass, MachineDeployment
from nodesmith.machines.area import machines_area
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime.context import open_context
from nodesmith.runtime.live import Live
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.cloud import Vm, open_cloud
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.process import Process

ROUNDS = 3
WRITER_COUNTS = (8, 16, 32)
PATIENCE = 300
POOL = "workers"


async def measure(machines: int) -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory), ensure_binaries(), controllers=False) as plane,
    ):
        async with Client(await load_credentials(plane.kubeconfig)) as client:
            await install_crds(client)
            return await _Bench(plane, client, machines).run()


class _Recorder(Client):
    """Notes each write that succeeded, under the object that it was for."""

    chains: defaultdict[str, list[tuple[str, str, str, Json]]]

    async def request(self, method: str, path: str, **options: Any) -> bytes:
        answer = await super().request(method, path, **options)
        if method != "GET":
            body = copy.deepcopy(options["body"])
            body.pop("preconditions", None)
            for precondition in ("uid", "resourceVersion"):
                body.get("metadata", {}).pop(precondition, None)
            subject = path.removesuffix("/status")
            if method == "POST":
                subject += "/" + msgspec.json.decode(answer)["metadata"]["name"]
            content_type = options.get("content_type", "application/json")
            self.chains[subject].append((method, path, content_type, body))
        return answer


class _Bench:
    def __init__(self, plane: ControlPlane, client: Client, machines: int) -> None:
        self._plane = plane
        self._client = client
        self._machines = machines
        self._serial = itertools.count()
        self._secret_data: dict[str, str] = {}

    async def run(self) -> list[Figure]:
        progress("Recording the operator's writes")
        recorded_in, chains, nodes = await self._record()
        progress("Timing the operator, in turns with a bare client that repeats them")
        times, writes, bare = [], [], {writers: [] for writers in WRITER_COUNTS}
        for _ in range(ROUNDS):
            seconds, count = await self._time_operator()
            times.append(seconds)
            writes.append(count / self._machines)
            for writers, replays in bare.items():
                replays.append(await self._replay(recorded_in, chains, nodes, writers))
        floor = min(map(statistics.median, bare.values()))
        return [
            Figure("Writes for each machine", max(writes), "writes", target=12),
            Figure("All Running", statistics.median(times), "s", floor, "bare client", 2),
        ]

    async def _record(self) -> tuple[str, list[list[Write]], list[str]]:
        async with self._new_cloud() as namespace, _Recorder(self._client.credentials) as client:
            client.chains = defaultdict(list)
            area = machines_area(MachinesSettings(), namespace)
            async with (
                open_cache(client) as cache,
                open_context(client, cache, "recorder") as context,
                background(area.run(context)),
            ):
                await self._time_pool(namespace)
            nodes = [node.name for node in await self._client.list(Node)]
        encode = msgspec.json.encode
        chains = [[(*how, encode(body)) for *how, body in each] for each in client.chains.values()]
        # The pool's own chains are the longest, so they start first.
        return namespace, sorted(chains, key=len, reverse=True), nodes

    async def _time_operator(self) -> tuple[float, float]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        async with self._new_cloud() as namespace:
            with self._operator(namespace, port):
                await self._until_started(namespace)
                seconds = await self._time_pool(namespace)
                return seconds, await _writes_so_far(port)

    async def _replay(
        self, recorded_in: str, chains: list[list[Write]], nodes: list[str], writers: int
    ) -> float:
        """Only the operator's writes are timed: here the Nodes exist beforehand."""
        access = await self._client.credentials.current()
        async with self._new_cloud() as namespace:
            await self._apply_pool(namespace)
            await send_all(access, map(_registration, nodes), 16)
            old, new = recorded_in, namespace
            moved = [
                [
                    (verb, path.replace(old, new), kind, body.replace(old.encode(), new.encode()))
                    for verb, path, kind, body in chain
                ]
                for chain in chains
            ]
            return await send_chains(access, moved, writers)

    @contextlib.asynccontextmanager
    async def _new_cloud(self) -> AsyncIterator[str]:
        """Yield a new namespace with a class in it, and remove all Nodes at the end."""
        client, namespace = self._client, f"round-{next(self._serial)}"

        async def boot(vm: Vm) -> None:
            await client.create(Node, _node(vm.node_name, vm.provider_id))

        async with open_cloud(boot) as cloud:
            await client.create(Namespace, {"metadata": {"name": namespace}})
            metadata = {"name": "cloud", "namespace": namespace}
            await client.create(Secret, {"metadata": metadata, "stringData": cloud.secret_data})
            recipe = {"provider": "Sandbox", "providerSpec": {}, "secretRef": {"name": "cloud"}}
            await client.create(MachineClass, {"metadata": metadata, **recipe})
            yield namespace
        release = b'{"metadata": {"finalizers": null}}'
        paths = [f"/api/v1/nodes/{node.name}" for node in await client.list(Node)]
        removals = [
            [("PATCH", path, "application/merge-patch+json", release), ("DELETE", path, "", b"")]
            for path in paths
        ]
        await send_chains(await client.credentials.current(), removals, 16)

    @contextlib.contextmanager
    def _operator(self, namespace: str, port: int) -> Iterator[None]:
        flags = [
            "--only=machines",
            "--health-port=0",
            f"--metrics-port={port}",
            f"--machines-namespace={namespace}",
        ]
        operator = Process(
            [*NODESMITH, "operator", "--kubeconfig", self._plane.kubeconfig, *flags],
            log=self._plane.logs / "operator.log",
            cwd=self._plane.directory,
        )
        try:
            yield
        finally:
            operator.kill()

    async def _until_started(self, namespace: str) -> None:
        await self._until(Secret, namespace, lambda secret: secret.metadata.finalizers)

    async def _time_pool(self, namespace: str) -> float:
        started = time.monotonic()
        await self._apply_pool(namespace)
        await self._until(
            MachineDeployment, namespace, lambda pool: pool.status.ready_replicas == self._machines
        )
        return time.monotonic() - started

    async def _apply_pool(self, namespace: str) -> None:
        labels = {"pool": POOL}
        machine = {
            "class": {"kind": "MachineClass", "name": "cloud"},
            "nodeTemplate": {"metadata": {"labels": labels}},
        }
        spec = {
            "replicas": self._machines,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": machine},
        }
        metadata = {"name": POOL, "namespace": namespace}
        await self._client.create(MachineDeployment, {"metadata": metadata, "spec": spec})

    async def _until(self, kind: Any, namespace: str, holds: Any) -> None:
        latest: Live[Any] = Live(None)
        async with (
            asyncio.timeout(PATIENCE),
            open_cache(self._client) as cache,
            cache.watch(kind, Scope(namespace), lambda change: latest.set(change.new)),
        ):
            await latest.until(lambda found: found and holds(found))


def _node(name: str, provider_id: str = "") -> Json:
    conditions = [
        {"type": aspect, "status": str(aspect == "Ready")}
        for aspect in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    ]
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux"}},
        "spec": {"providerID": provider_id},
        "status": {"conditions": conditions},
    }


def _registration(name: str) -> Write:
    return "POST", "/api/v1/nodes", "application/json", msgspec.json.encode(_node(name))


async def _writes_so_far(port: int) -> float:
    """Count every attempt, refused ones, Events and the Lease included."""
    async with (
        aiohttp.ClientSession() as session,
        session.get(f"http://127.0.0.1:{port}/metrics") as answer,
    ):
        families = text_string_to_metric_families(await answer.text())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == "nodesmith_api_requests_total" and sample.labels["method"] != "GET"
    )
