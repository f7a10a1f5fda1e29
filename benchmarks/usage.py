"""What keeping usage costs: memory, checkpoints, and the reading of cAdvisor's text."""

import time
import tracemalloc

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.report import Figure, progress
from nodesmith.optimize.usage import shards
from nodesmith.optimize.usage.cadvisor import CadvisorReader
from nodesmith.optimize.usage.checkpoints import MAX_BYTES
from nodesmith.optimize.usage.history import DAY, History
from nodesmith.optimize.usage.packing import pack
from nodesmith.optimize.usage.store import MAX_LOOSE, ContainerKey, UsageStore

WORKLOADS = 7500
REPLICAS = 20
_START = 20_000 * DAY
_MIB = 2**20


async def measure() -> list[Figure]:
    progress(f"Keeping 8 days of {WORKLOADS} workloads")
    week, longest = _packed(8), _packed(90)
    keys = [
        ContainerKey(f"team-{n % 300}", "Deployment", f"web-{n}", "app") for n in range(WORKLOADS)
    ]
    tracemalloc.start()
    store = UsageStore()
    # As many loose samples as there can be.
    loose = [_START + 8 * DAY, 100.0, 1e9] * ((MAX_LOOSE - 1) // 3)
    for key in keys:
        store.put_packed(key, bytes(memoryview(week)))
        store.record(key, loose)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    parts = shards.split(shards.ROOT, dict.fromkeys(keys, week), MAX_BYTES)
    sizes = [len(shards.encode(part)) for part in parts.values()]
    began = time.process_time()
    for key in keys:
        store.history(key)
    reading = time.process_time() - began
    return [
        Figure("Memory at its highest, 8 days", held / _MIB, "MiB", target=150),
        Figure("One container, 8 days", len(week) / 1024, "KiB"),
        Figure("One container, 90 days", len(longest) / 1024, "KiB"),
        Figure(f"All {len(sizes)} checkpoints, 8 days", sum(sizes) / _MIB, "MiB"),
        Figure("The largest checkpoint", max(sizes) / 1024, "KiB", target=MAX_BYTES / 1024),
        Figure("Unpacking every history", reading, "CPU s"),
        _cadvisor(),
    ]


def _packed(days: int) -> bytes:
    """A busy container: a sample a minute from each replica, with CPU over a wide range."""
    random = np.random.default_rng(0)
    times = _START + np.arange(0, days * DAY, 60).repeat(REPLICAS)
    cpu, memory, lost = random.lognormal((5, 20, 0), (0.6, 0.1, 1), (len(times), 3)).T
    history = History.from_samples(times, cpu, memory)
    return pack(history + History.from_throttling(times, lost, cpu, 500))


def _cadvisor() -> Figure:
    wanted = ["cpu_cfs_throttled_seconds_total", "cpu_usage_seconds_total", "spec_cpu_quota"]
    names = [*wanted, "spec_cpu_period", *(f"other_{n}" for n in range(60))]
    text = "".join(
        f'container_{name}{{container="app",id="/kubepods/{pod:0130}",image="example/web:1",'
        f'name="{pod:064}",namespace="shop",pod="web-{pod}"}} 12345.678 1700000000000\n'
        for name in names
        for pod in range(110)
    )
    content, reader = text.encode(), CadvisorReader()
    began = time.process_time()
    for start in range(0, len(content), 65536):
        reader.feed(content[start : start + 65536])
    assert len(reader.counters()) == 110
    between = time.process_time()
    list(text_string_to_metric_families(text))
    ours, whole = 1000 * (between - began), 1000 * (time.process_time() - between)
    return Figure("cAdvisor's text for 110 pods", ours, "ms", whole, "prometheus_client", 0.1)
