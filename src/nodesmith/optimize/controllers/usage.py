"""Fills the UsageStore from checkpoints, pods and one source of samples, and keeps it saved."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import structlog

from nodesmith.errors import NodesmithError
from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.core import Event
from nodesmith.kube.errors import KubeError
from nodesmith.kube.meta import ObjectMeta
from nodesmith.kube.mirror import Change
from nodesmith.kube.tasks import gather, race
from nodesmith.optimize.api.history import CheckpointSpec, UsageCheckpoint
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.shared import Shared
from nodesmith.optimize.usage import metrics, shards
from nodesmith.optimize.usage.checkpoints import Checkpoints
from nodesmith.optimize.usage.keeper import Keeper
from nodesmith.optimize.usage.kills import has_restarted_or_ended, new_oom_kills
from nodesmith.optimize.usage.kubelets import Kubelets
from nodesmith.optimize.usage.reachability import kubelet_problem
from nodesmith.optimize.usage.sampler import Sampler
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.optimize.workloads import workload_of
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.turns import turns

log = structlog.get_logger()

PERMISSIONS = (
    Permission(UsageCheckpoint.resource, ("list", "create", "patch", "delete")),
    Permission(Event.resource, ("get",)),
    *(Permission(Node.resource, ("get",), part) for part in ("proxy", "stats", "metrics")),
)

RETRY = Backoff(first=0.5, ceiling=60.0)
# Prometheus has the samples of a moment only once it has scraped every kubelet.
SCRAPE_LAG = 60
# Within the Lease's deadline, since nothing renews it by then.
_EXIT_SECONDS = 7
_PODS_AT_ONCE = 1000

_T = TypeVar("_T")


async def run(shared: Shared) -> None:
    context = shared.context
    client = context.client.for_reports()
    checkpoints = Checkpoints(client, shared.settings.namespace, shared.usage)
    await _persist("checkpoints not read", checkpoints.load)
    keeper = Keeper(checkpoints, context.cache)
    metrics.CONTAINERS.set_function(shared.usage.__len__)
    note_kills = partial(_note_kills, shared, keeper)
    try:
        async with context.cache.watch(Pod, handler=note_kills, replay=False) as pods:
            for count, pod in enumerate(list(context.cache.list(Pod))):
                if has_restarted_or_ended(pod):
                    # As a handler, so that one pod's failure does not end the area.
                    pods.call(note_kills, Change(None, pod, initial=True))
                if not count % _PODS_AT_ONCE:
                    await turns().after_bulk_work()
            await race(
                _persist("usage not collected", partial(_collect, shared, checkpoints)),
                _keep(shared, checkpoints, keeper),
            )
    finally:
        metrics.CONTAINERS.set_function(lambda: 0)
        try:
            await _save_at_exit(shared, keeper)
        finally:
            # Or a former leader would keep an alert firing.
            metrics.UNREADABLE_CHECKPOINTS.set(0)


async def _save_at_exit(shared: Shared, keeper: Keeper) -> None:
    """The Lease is given up only after this. If it has been lost, the first write is refused."""
    try:
        async with asyncio.timeout(_EXIT_SECONDS):
            await keeper.save_all(shared.settings.usage, time.time())
    except (NodesmithError, TimeoutError) as error:
        log.warning("usage not saved at the exit", error=str(error) or "timed out")


def _note_kills(shared: Shared, keeper: Keeper, change: Change[Pod]) -> None:
    pod = change.latest
    for container, kill in new_oom_kills(change.old if change.new else None, pod):
        workload = workload_of(shared.context.cache, pod)
        if shared.usage.add_oom_kill(workload, container, kill):
            metrics.OOM_KILLS.inc()
            keeper.hurry(ContainerKey.of(workload, container))


async def _collect(shared: Shared, checkpoints: Checkpoints) -> None:
    usage = shared.settings.usage
    if usage.source != "kubelet" and shared.settings.prometheus.url:
        await _import(shared, checkpoints)
        return
    checkpoints.imported_until = None
    shared.usage.set_loaded()
    async with Kubelets(shared.context.client, usage.kubelet) as kubelets:
        sampler = Sampler(kubelets, shared.context.cache, shared.usage, usage)
        await gather([sampler.run(), _check_kubelets(shared, kubelets)])


async def _check_kubelets(shared: Shared, kubelets: Kubelets) -> None:
    check = shared.settings.usage.check
    if check.timeout and (problem := await kubelet_problem(kubelets, shared.context.cache, check)):
        log.error("no kubelet answers, so there is no usage to size by", error=problem)


async def _import(shared: Shared, checkpoints: Checkpoints) -> None:
    from nodesmith.optimize.usage.importing import Importer
    from nodesmith.optimize.usage.prometheus import Prometheus

    store, usage = shared.usage, shared.settings.usage
    step = int(usage.step.total_seconds())
    if checkpoints.imported_until:
        store.set_loaded()
    async with Prometheus(shared.settings.prometheus) as prometheus:
        # At first, some histories may be ahead of the time that the import resumes from.
        known: UsageStore | None = store
        while True:
            until = (time.time() - SCRAPE_LAG) // step * step
            done = checkpoints.imported_until.timestamp() if checkpoints.imported_until else 0
            after = max(done, until - usage.backfill.total_seconds())
            importer = Importer(prometheus, usage, shared.context.cache, known)
            for page in await _from_prometheus(partial(importer.plan, after, until)):
                await _from_prometheus(partial(importer.read, page))
            for key in importer.store.keys():  # noqa: SIM118 - It is a list, and no dict.
                store.absorb(key, importer.store)
                await asyncio.sleep(0)
            # An empty Prometheus, or wrong labels, must not use up the first import.
            if importer.has_samples:
                checkpoints.imported_until = datetime.fromtimestamp(max(done, until), UTC)
                known = None
            store.set_loaded()
            await asyncio.sleep(until + step + SCRAPE_LAG - time.time())


async def _from_prometheus(read: Callable[[], Awaitable[_T]]) -> _T:
    result = await _persist(
        "usage not imported", read, metrics.READS.labels("prometheus", "error").inc
    )
    metrics.READS.labels("prometheus", "ok").inc()
    return result


async def _keep(shared: Shared, checkpoints: Checkpoints, keeper: Keeper) -> None:
    settings = shared.settings.usage
    while True:
        try:
            await _report_unreadable(shared, checkpoints)
        except KubeError as error:
            log.warning("checkpoints not read", error=str(error))
        await keeper.wait(settings)
        await keeper.save_due(settings, time.time())


async def _report_unreadable(shared: Shared, checkpoints: Checkpoints) -> None:
    for shard in [shard for shard, saved in checkpoints.saved.items() if saved.problem]:
        await checkpoints.look_again(shard)
        if (saved := checkpoints.saved.get(shard)) and saved.problem:
            meta = ObjectMeta(
                name=shards.name_of(shard), namespace=checkpoints.namespace, uid=saved.uid
            )
            await shared.context.events.warning_once(
                UsageCheckpoint(metadata=meta, spec=CheckpointSpec(format=0)),
                "UnreadableCheckpoint",
                f"Its containers are not sized, because {saved.problem}. "
                "Run the release that wrote it, or delete it to start their history afresh.",
            )


async def _persist(
    problem: str,
    attempt: Callable[[], Awaitable[_T]],
    on_failure: Callable[[], None] = lambda: None,
) -> _T:
    failures = 0
    while True:
        try:
            return await attempt()
        except NodesmithError as error:
            failures += 1
            log.warning(problem, error=str(error), failures=failures)
            on_failure()
        await asyncio.sleep(jittered(RETRY.delay(failures)))
