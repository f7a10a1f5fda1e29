"""The largest cluster: what starting costs, how that grows, and how it answers under load."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Awaitable, Iterator

from benchmarks.report import Figure, percentile, progress
from benchmarks.scale.operator import Cost, converge, running
from benchmarks.scale.pacing import beats
from benchmarks.scale.replay.remote import expire_watches, replayed, set_churn
from benchmarks.scale.rest import converge_and_rest
from benchmarks.scale.site import Site
from benchmarks.scale.world import PODS_A_NODE
from nodesmith.kube.tasks import task_group
from nodesmith.runtime.lease import LeaseTiming

EVENTS_A_SECOND = 200
RELABELS_A_SECOND = 20


async def measure(nodes: int, rest_seconds: int) -> list[Figure]:
    async with replayed(0, 0) as site:
        await converge(site)
        idle = await _median_restart(site)
    async with replayed(nodes // 10, nodes // 10 * PODS_A_NODE) as site:
        await converge(site)
        small = await _median_restart(site)
    async with replayed(nodes, nodes * PODS_A_NODE) as site:
        first, at_rest = await converge_and_rest(site, rest_seconds)
        large = await _restart(site)
        busy_peak, latencies = await under_load(site)
    tenth = f"{nodes // 10} nodes"
    cpu, small_cpu = (each.decided - idle.decided for each in (large, small))
    memory, small_memory = (each.peak_mib - idle.peak_mib for each in (large, small))
    peak = max(first.peak_mib, large.peak_mib, busy_peak)
    return [
        Figure("Peak memory of all runs, a relist included", peak, "MiB", target=1024),
        Figure("From the process's start until synced", large.synced, "CPU s"),
        Figure("Until the first full decision", large.decided, "CPU s", target=30),
        Figure(
            "The same, writing every Profile and Action, without sampling", first.decided, "CPU s"
        ),
        *latencies,
        Figure("An empty cluster: CPU to start", idle.decided, "CPU s"),
        Figure("An empty cluster: peak memory", idle.peak_mib, "MiB"),
        Figure("CPU to decide, above that", cpu, "CPU s", small_cpu, tenth, 12),
        Figure("Peak memory, above that", memory, "MiB", small_memory, tenth, 12),
        *at_rest,
    ]


async def _restart(site: Site) -> Cost:
    progress("Restarting the operator")
    async with running(site) as operator:
        return await operator.cost_of_deciding()


async def _median_restart(site: Site) -> Cost:
    """Growth is divided by the difference of two of these, which a single run leaves to chance."""
    costs = [await _restart(site) for _ in range(3)]
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


async def under_load(site: Site) -> tuple[float, list[Figure]]:
    """Return the peak memory too. Only a new process plans at once, so this starts one."""
    progress(f"Relabelling nodes under {EVENTS_A_SECOND} pod events a second")
    nodes = itertools.count(step=7)
    async with running(site) as operator:
        events, began = await set_churn(site, EVENTS_A_SECOND), time.monotonic()
        await operator.until_planning()
        planning = await _relabel_during(site, nodes, operator.until_planned())
        await operator.until_decided()
        progress("The same during a relist")
        relisting = await _relabel_during(
            site, nodes, operator.until_relisted(expire_watches(site))
        )
        rate = (await set_churn(site, 0) - events) / (time.monotonic() - began)
        peak = operator.meter.peak_mib()
    deadline = LeaseTiming().renew_deadline.total_seconds()
    return peak, [
        Figure("Pod events", rate, "a second"),
        Figure("A relabelled node, while planning: median", percentile(planning, 0.5), "ms"),
        Figure(f"The same: p99 of {len(planning)}", percentile(planning, 0.99), "ms", target=250),
        Figure(f"During a relist: p99 of {len(relisting)}", percentile(relisting, 0.99), "ms"),
        Figure(
            "Longest gap between a Lease's renewals", site.longest_lease_gap, "s", target=deadline
        ),
    ]


async def _relabel_during(site: Site, nodes: Iterator[int], work: Awaitable[None]) -> list[float]:
    """None waits for the one before it, so a stall shows in as many as it holds up."""
    done, relabels = asyncio.ensure_future(work), []
    async with task_group() as tasks:
        async for _ in beats(RELABELS_A_SECOND):
            relabels.append(tasks.create_task(site.relabel(next(nodes))))
            if done.done():
                break
    await done
    return [each.result() for each in relabels]
