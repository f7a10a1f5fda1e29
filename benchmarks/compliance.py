"""Compliance: what a scan adds to oscap's own time, and aggregating a large fleet's results."""

import asyncio
import contextlib
import json
import random
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.report import Figure, peak_memory_mib, progress
from nodesmith.compliance import marks, names
from nodesmith.compliance.api.results import ComplianceCheckResult
from nodesmith.compliance.api.scan import ComplianceScan, Phase, Result
from nodesmith.compliance.content.datastream import read_benchmark
from nodesmith.compliance.content.model import Benchmark
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.results import store
from nodesmith.compliance.results.findings import SOMETHING_FAILED, Finding, Findings, Outcome
from nodesmith.compliance.results.recorder import scope_of
from nodesmith.compliance.scanner.publish import publish
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap, Namespace
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Json
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.config import kubelet_config
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.openscap import ensure_openscap
from nodesmith.sandbox.process import Process
from nodesmith.sandbox.sandbox import Sandbox
from nodesmith.sandbox.standins.debian import CONTENT_FILE

ROUNDS = 3
SCANNED_NODES = 3
RULES = 250
PATIENCE = 300
NAMESPACE = ComplianceSettings().namespace
PROFILE = "xccdf_org.ssgproject.content_profile_standard"
# Of the rules in turn. None is one on which the nodes disagree.
WORDS = ("pass", "pass", "fail", "pass", None, "pass", "fail", "notchecked", "pass", None)
REASON = "The sysctl probe cannot read a running kernel from a mounted root, so check it by hand."


@dataclass(frozen=True)
class _Times:
    # From the scan's creation to DONE.
    total: float
    slowest_oscap: float
    after_last_oscap: float


async def measure(nodes: int) -> list[Figure]:
    content = ensure_openscap().content / CONTENT_FILE
    times = await _scan()
    total, oscap = times.total, times.slowest_oscap
    benchmark = read_benchmark(content)
    few = max(nodes // 10, 1)
    small = await _aggregation(content, benchmark, few)
    large = await _aggregation(content, benchmark, nodes)
    return [
        Figure(f"A scan of {SCANNED_NODES} nodes", total, "s", oscap, "its slowest oscap"),
        Figure("The difference", total - oscap, "s", target=5),
        Figure("Of that, after the last oscap has ended", times.after_last_oscap, "s"),
        Figure(f"Aggregating {RULES} rules: peak memory", large.memory, "MiB", target=200),
        Figure("Growth of etcd, earlier revisions included", large.stored, "MiB", target=64),
        Figure("Time", large.seconds, "s", small.seconds, f"{few} nodes", nodes / few),
    ]


def _scan_manifest(name: str) -> Json:
    spec = {"content": CONTENT_FILE, "profile": PROFILE, "noExternalResources": True}
    return {"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}


async def _scan() -> _Times:
    """Return the median round."""
    progress(f"Scanning {SCANNED_NODES} simulated nodes")
    nodes = {f"node-{number}": {} for number in range(SCANNED_NODES)}
    async with Sandbox(nodes=nodes, only=["compliance"]) as sandbox:
        # The first round also waits for the operator to start.
        rounds = [await _time_scan(sandbox, f"round-{number}") for number in range(ROUNDS + 1)][1:]
    return sorted(rounds, key=lambda times: times.total - times.slowest_oscap)[ROUNDS // 2]


async def _time_scan(sandbox: Sandbox, name: str) -> _Times:
    done: asyncio.Queue[ComplianceScan] = asyncio.Queue()

    def on_change(change: Change[ComplianceScan]) -> None:
        if change.latest.name == name and change.latest.status.phase == Phase.DONE:
            done.put_nowait(change.latest)

    # Polling would take processor time from the scan.
    async with (
        open_cache(sandbox.client) as cache,
        cache.watch_all(Scope(NAMESPACE), {ComplianceScan: on_change}),
    ):
        started = time.monotonic()
        await sandbox.client.create(ComplianceScan, _scan_manifest(name))
        scan = await asyncio.wait_for(done.get(), PATIENCE)
        total, ended = time.monotonic() - started, datetime.now(UTC)
    runs = list(_oscap_runs(sandbox.control_plane.logs, name))
    reports = store.reports(sandbox.volume(name, NAMESPACE), 0)
    has_verdict = scan.status.result in (Result.COMPLIANT, Result.NON_COMPLIANT)
    if not (has_verdict and len(runs) == len(reports) == SCANNED_NODES):
        raise RuntimeError(f"{len(runs)} runs of oscap, {len(reports)} reports, and {scan.status}")
    slowest = max(run["seconds"] for run in runs)
    last = max(datetime.fromisoformat(run["time"]) for run in runs)
    progress(f"{total:.1f} s, of which oscap took {slowest:.1f} s")
    return _Times(total, slowest, (ended - last).total_seconds())


def _oscap_runs(logs: Path, scan: str) -> Iterator[Json]:
    for log in logs.rglob(f"*{scan}-*.log"):
        for line in log.read_text().splitlines():
            if '"oscap ended"' in line:
                yield json.loads(line)


@dataclass(frozen=True)
class _Cost:
    seconds: float
    memory: float
    stored: float


async def _aggregation(content: Path, benchmark: Benchmark, nodes: int) -> _Cost:
    progress(f"Aggregating the results of {nodes} nodes")
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory), ensure_binaries(), controllers=False) as plane,
    ):
        async with Client(await load_credentials(plane.kubeconfig)) as client:
            await install_crds(client)
            await client.create(Namespace, {"metadata": {"name": NAMESPACE}})
            before = await _etcd_mib(client)
            run = Run(await client.create(ComplianceScan, _scan_manifest("fleet")), "image")
            for number in range(nodes):
                await _leave_result(client, run, benchmark, number)
            seconds, memory = await _run_aggregator(plane, run, content)
            results = await client.list(ConfigMap, scope_of(run.scan, marks.RESULT))
            checks = await client.list(ComplianceCheckResult, scope_of(run.scan))
            verdicts = [result.metadata.annotations.get(marks.SCAN_RESULT) for result in results]
            if len(checks) != RULES or verdicts != [Result.NON_COMPLIANT] * nodes:
                raise RuntimeError(f"it left {len(checks)} checks, and {set(verdicts)}")
            return _Cost(seconds, memory, await _etcd_mib(client) - before)


async def _leave_result(client: Client, run: Run, benchmark: Benchmark, number: int) -> None:
    """Write what a scan leaves for one node: its kubelet's configuration, and its result."""
    node = f"ip-10-0-{number // 250}-{number % 250}.eu-west-1.compute.internal"
    chance = random.Random(number)
    rules = {}
    for place, rule in enumerate([*benchmark.rules][:RULES]):
        word = WORDS[place % len(WORDS)] or chance.choice(("pass", "fail"))
        rules[rule] = Finding(word, REASON if word == "notchecked" else "")
    values = {value.id: value.default for value in benchmark.values.values()}
    config = {
        "metadata": run.metadata(names.kubelet_config("fleet", node), {marks.KUBELET_CONFIG: ""}),
        "data": {names.KUBELET_CONFIG_KEY: json.dumps({"kubeletconfig": kubelet_config()})},
    }
    await client.create(ConfigMap, config)
    await publish(
        client,
        namespace=NAMESPACE,
        name=names.scanner_pod(run.scan.name, node),
        scan_name=run.scan.name,
        run_id=run.id,
        outcome=Outcome(SOMETHING_FAILED, node, Findings(rules, values)),
    )


async def _run_aggregator(plane: ControlPlane, run: Run, content: Path) -> tuple[float, float]:
    flags = [f"--namespace={NAMESPACE}", f"--scan={run.scan.name}", f"--run-id={run.id}"]
    files = [f"--content={content}", f"--kubeconfig={plane.kubeconfig}"]
    started, memory = time.monotonic(), 0.0
    process = Process(
        [*NODESMITH, "compliance", "aggregate", *flags, *files],
        log=plane.logs / "aggregator.log",
        cwd=plane.directory,
    )
    while process.running:
        # A process that is ending has no memory to report.
        with contextlib.suppress(IndexError, OSError):
            memory = peak_memory_mib(process.pid)
        await asyncio.sleep(0.02)
    if process.kill():
        raise process.failure("the aggregator failed")
    return time.monotonic() - started, memory


async def _etcd_mib(client: Client) -> float:
    metrics = (await client.request("GET", "/metrics", accept="text/plain")).decode()
    (size,) = re.findall(r"^apiserver_storage_size_bytes\S* (\S+)$", metrics, re.MULTILINE)
    return float(size) / 2**20
