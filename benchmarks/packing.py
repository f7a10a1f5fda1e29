"""Consolidation: how tightly it packs a real trace, and how fast it plans a large cluster."""

import asyncio
import csv
import lzma
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from benchmarks.report import Figure, progress
from nodesmith.kube.manifests import dump_manifests, parse_manifests
from nodesmith.kube.meta import Json
from nodesmith.kube.snapshot import Snapshot
from nodesmith.optimize.consolidation import plan
from nodesmith.optimize.kinds import WATCHED

SPREADS = ("random", "round-robin", "least-allocated", "proportional")
_ZONE = "topology.kubernetes.io/zone"
_HOST = "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _node(name: str, room: Json, labels: Json) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {_HOST: name, **labels}},
        "status": {"allocatable": {"pods": "110", **room}},
    }


def _pod(name: str, owner: str, node: str, requests: Json, kind: str = "ReplicaSet") -> Json:
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "controller": True}
    metadata = {"name": name, "namespace": "default", "labels": {"app": owner}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"ownerReferences": [reference]},
        "spec": {"nodeName": node, "containers": [{"resources": {"requests": requests}}]},
    }


def _read(path: Path) -> tuple[list[str], np.ndarray]:
    with lzma.open(path, "rt") as text:
        rows = list(csv.DictReader(text))
    columns = ("cpu_milli", "memory_mib", "gpu_milli")
    return [row["name"] for row in rows], np.array([[int(r[c]) for c in columns] for r in rows])


def _amounts(size: np.ndarray) -> Json:
    return {"cpu": f"{size[0]}m", "memory": f"{size[1]}Mi", "example.com/gpu-milli": str(size[2])}


def spread_trace(folder: Path, spread: str, seed: int = 0) -> list[Json]:
    """Return the nodes of `nodes.csv.xz`, with the pods of `pods.csv.xz` spread over them."""
    (nodes, room), (pods, sizes) = _read(folder / "nodes.csv.xz"), _read(folder / "pods.csv.xz")
    objects = [_node(name, _amounts(has), {}) for name, has in zip(nodes, room, strict=True)]
    chance, free, last = random.Random(seed), room.copy(), -1
    # The largest first, while there is room for them.
    for pod in np.argsort(-(sizes / room.max(axis=0)).max(axis=1), kind="stable"):
        hosts = np.flatnonzero((free >= sizes[pod]).all(axis=1))
        if spread == "random":
            last = chance.choice(hosts)
        elif spread == "round-robin":
            last = hosts[np.searchsorted(hosts, last, side="right") % len(hosts)]
        elif spread == "least-allocated":
            last = hosts[((free[hosts] - sizes[pod])[:, :2] / room[hosts, :2]).sum(axis=1).argmax()]
        else:
            last = chance.choices(hosts, free[hosts, 0])[0]
        free[last] -= sizes[pod]
        objects.append(_pod(pods[pod], pods[pod], nodes[last], _amounts(sizes[pod])))
    return objects


def large_cluster(nodes: int, pods: int) -> Iterator[Json]:
    """Three sizes of node, half full, in three zones. Workloads have 20 pods, and some, rules."""
    chance = random.Random(0)
    cores = np.array([chance.choice((16, 32, 64)) for _ in range(nodes)])
    free = np.array([cores * 1000 - 100, cores * 4096 - 128, np.full(nodes, 109)]).T
    for number, count in enumerate(cores):
        room = {"cpu": str(count), "memory": f"{count * 4}Gi"}
        yield _node(f"node-{number}", room, {_ZONE: f"zone-{number % 3}"})
        agent = {"cpu": "100m", "memory": "128Mi"}
        yield _pod(f"agent-{number}", "agent", f"node-{number}", agent, "DaemonSet")
    lottery = np.repeat(np.arange(nodes), cores // 16).tolist()
    for workload in range((pods - nodes) // 20):
        name = f"app-{workload}"
        cpu = chance.choice((50, 100, 100, 250, 250, 500, 500, 750, 1000, 1250, 2000))
        size = np.array([cpu, cpu * chance.choice((1, 2, 4, 4, 8)), 1])
        term = {"labelSelector": {"matchLabels": {"app": name}}}
        rules: Json = {}
        if workload % 10 == 1:
            rules = {"affinity": {"podAntiAffinity": {_REQUIRED: [term | {"topologyKey": _HOST}]}}}
        elif workload % 10 == 2:
            rules = {"topologySpreadConstraints": [term | {"topologyKey": _ZONE, "maxSkew": 1}]}
        elif workload % 10 == 3:
            rules = {"nodeSelector": {_ZONE: "zone-0"}}
        taken: set[int] = set()
        while len(taken) < 20:
            node = chance.choice(lottery)
            zone = 0 if "nodeSelector" in rules else len(taken) % 3
            if node % 3 == zone and node not in taken and (free[node] >= size).all():
                taken.add(node)
                free[node] -= size
                requests = {"cpu": f"{size[0]}m", "memory": f"{size[1]}Mi"}
                pod = _pod(f"{name}-{len(taken)}", name, f"node-{node}", requests)
                yield pod | {"spec": pod["spec"] | rules}
        if workload % 4 == 0:
            yield {
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": {"name": name, "namespace": "default"},
                "spec": {"selector": term["labelSelector"], "maxUnavailable": 1},
                "status": {"disruptionsAllowed": 1},
            }


async def _pack_trace(folder: Path, spread: str) -> list[Figure]:
    objects = spread_trace(folder, spread)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "cluster.yaml")
        await asyncio.to_thread(path.write_text, dump_manifests(objects))
        started = time.monotonic()
        arguments = ("-m", "nodesmith", "optimize", "consolidate", "--from", path, "-o", "json")
        command = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await command.communicate()
        seconds = time.monotonic() - started
    found = msgspec.json.decode(output)
    nodes = sum(each["kind"] == "Node" for each in objects) - len(found["freedNodes"])
    return [
        Figure(f"Trace, {spread}: kept", nodes, "nodes", target=324),
        Figure(f"Trace, {spread}: moved", len(found["moves"]), "pods"),
        Figure(f"Trace, {spread}: the whole command", seconds, "s", target=10),
    ]


def _plan_large(nodes: int, pods: int) -> list[Figure]:
    text = msgspec.json.encode({"kind": "List", "items": list(large_cluster(nodes, pods))})
    started = time.process_time()
    view = Snapshot(parse_manifests(text, "cluster"))
    for kind in WATCHED:
        view.list(kind)
    read = time.process_time()
    found = plan(view)
    seconds = time.process_time() - read
    return [
        Figure("Processor time to plan", seconds, "s", target=15),
        Figure("The same", seconds, "s", read - started, "reading the objects"),
        Figure("Kept", len(found.kept_nodes), "nodes"),
        Figure("Moved", len(found.moves), "pods"),
    ]


async def measure(nodes: int, pods: int, trace: Path | None) -> list[Figure]:
    figures = []
    for spread in SPREADS if trace else ():
        progress(f"packing the trace, from a {spread} spread")
        figures += await _pack_trace(trace, spread)
    progress("planning the large cluster")
    return figures + _plan_large(nodes, pods)
