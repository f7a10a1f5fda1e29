"""`nodesmith plan` on snapshots, as a process. Every node is retuned, drained and rebooted."""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.population import PODS_PER_WORKLOAD, node_name, running_node, running_pod
from benchmarks.report import Figure, peak_memory_mib, progress
from nodesmith.fleet.capture import Installation, record
from nodesmith.fleet.capture.kinds import BY_AREA, RESOURCES
from nodesmith.fleet.capture.view import Coverage
from nodesmith.kube.meta import Json, now
from nodesmith.tuning.api import API_VERSION, DEFAULT_NAMESPACE
from nodesmith.tuning.pools import ROLE_LABEL

POD_BYTES = 7000
SYSCTLS = 10
_WORKLOADS_A_BUDGET = 5


def _object(version: str, kind: str, name: str, namespace: str, **fields: Json) -> Json:
    metadata = {"name": name, "namespace": namespace, "uid": f"{kind}-{name}", "generation": 1}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _profile(value: int) -> Json:
    sysctls = "".join(f"net.core.key{number}={value}\n" for number in range(SYSCTLS))
    return {"name": "all", "data": f"[sysctl]\n{sysctls}[bootloader]\ncmdline=hugepages={value}\n"}


def _tuned(value: int) -> Json:
    rule = {"profile": "all", "priority": 20, "machineConfigLabels": {ROLE_LABEL: "worker"}}
    spec = {"profile": [_profile(value)], "recommend": [rule]}
    return _object(API_VERSION, "Tuned", "all", DEFAULT_NAMESPACE, spec=spec)


def _objects(nodes: int, pods: int) -> Iterator[Json]:
    yield _tuned(1)
    for number in range(nodes):
        name = node_name(number)
        yield {"apiVersion": "v1", "kind": "Node", **running_node(number)}
        spec = {"config": {"tunedProfile": "all"}, "profile": [_profile(1)]}
        yield _object(API_VERSION, "Profile", name, DEFAULT_NAMESPACE, spec=spec)
        facts = {"hostname": name, "online": "0-63", "present": "0-63", "machine": "x86_64"}
        yield _object("nodesmith.dev/v1alpha1", "NodeFacts", name, DEFAULT_NAMESPACE, spec=facts)
    for number in range(pods):
        pod = {"apiVersion": "v1", "kind": "Pod", **running_pod(number)}
        pod["metadata"]["uid"] = f"pod-{number}"
        pod["spec"]["nodeName"] = node_name(number % nodes)
        # Many small values cost more to read than one long one.
        missing = POD_BYTES - len(msgspec.json.encode(pod))
        more = [{"name": f"OPTION_{n:03}", "value": "enabled"} for n in range(missing // 40)]
        container = pod["spec"]["containers"][0]
        container["env"] = [*container.get("env", ()), *more]
        yield pod
        if number % (PODS_PER_WORKLOAD * _WORKLOADS_A_BUDGET) == 0:
            spec = {"minAvailable": 1, "selector": {"matchLabels": pod["metadata"]["labels"]}}
            status = {"observedGeneration": 1, "disruptionsAllowed": number % 3}
            name = f"budget-{number}"
            yield _object(
                "policy/v1", "PodDisruptionBudget", name, "default", spec=spec, status=status
            )


def write_snapshot(file: Path, nodes: int, pods: int) -> None:
    settings = {"tuning": {"stock": False, "reboots": {"enabled": True}}}
    installation = Installation(
        state="Installed", namespace="nodesmith", areas=tuple(BY_AREA), settings=settings
    )
    listed = (
        Coverage(api_version=each.api_version, kind=each.kind, state="Listed") for each in RESOURCES
    )
    coverage = tuple(
        replace(c, state="NotServed") if "machineconfiguration" in c.api_version else c
        for c in listed
    )
    with file.open("wb") as out:
        out.write(b'{"apiVersion":"v1","kind":"List","items":[\n')
        out.write(
            record.wrap(
                record.Opening(version=1, taken_at=now(), installation=installation), "nodesmith"
            )
        )
        out.writelines(b",\n" + msgspec.json.encode(each) for each in _objects(nodes, pods))
        out.write(
            b",\n"
            + record.wrap(record.Closing(version=1, coverage=coverage), "nodesmith")
            + b"]}\n"
        )


def _run(folder: Path, nodes: int, pods: int, target: float) -> list[Figure]:
    snapshot, new, result = (folder / f"{name}.json" for name in ("snapshot", "new", "plan"))
    progress(f"writing a snapshot of {nodes} nodes and {pods} pods")
    write_snapshot(snapshot, nodes, pods)
    new.write_bytes(msgspec.json.encode(_tuned(2)))
    command = [
        sys.executable,
        "-m",
        "nodesmith",
        "plan",
        "-f",
        new,
        "--from",
        snapshot,
        "-o",
        "json",
    ]
    to_file = (os.POSIX_SPAWN_OPEN, 1, result, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    start = time.monotonic()
    _, status, usage = os.wait4(
        os.posix_spawn(sys.executable, command, os.environ, file_actions=[to_file]), 0
    )
    elapsed = time.monotonic() - start
    plan = msgspec.json.decode(result.read_bytes())
    found = (status, len(plan["changes"]), sum(len(each["pods"]) for each in plan["disruptions"]))
    if found != (0, nodes * (SYSCTLS + 1), pods):
        raise RuntimeError(f"the plan is wrong: {found}, {plan['errors']}, {plan['warnings']}")
    size = f"{nodes} nodes, {snapshot.stat().st_size / 2**20:.0f} MiB"
    figures = [
        Figure(f"Time, {size}", elapsed, "s", target=target),
        Figure(f"CPU time, {size}", usage.ru_utime + usage.ru_stime, "s"),
    ]
    # A child's peak starts at its parent's, so a lower one cannot be seen.
    if (peak := usage.ru_maxrss / 1024) > peak_memory_mib(os.getpid()):
        figures.append(Figure(f"Peak memory, {size}", peak, "MiB"))
    return figures


def _measure(nodes: int, pods: int) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return _run(Path(folder), 10, 300, target=1) + _run(Path(folder), nodes, pods, target=20)


async def measure(nodes: int, pods: int) -> list[Figure]:
    return await asyncio.to_thread(_measure, nodes, pods)
