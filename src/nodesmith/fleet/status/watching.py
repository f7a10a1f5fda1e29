"""A status that follows the cluster, by watches."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AsyncExitStack, suppress
from typing import Any

from msgspec.structs import replace

from nodesmith.fleet.capture import Capture
from nodesmith.fleet.capture.live import Look, namespaces_to_try
from nodesmith.fleet.installed import NAME_LABEL
from nodesmith.fleet.status.model import FleetStatus
from nodesmith.fleet.status.summary import KINDS, summarize
from nodesmith.kube.cache import Cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.errors import KubeError
from nodesmith.kube.informer import Informer
from nodesmith.kube.meta import Json, now
from nodesmith.kube.scope import Scope

# Seconds: between two statuses at least, and between looks at whether the watches are well.
_GAP = 0.5
_CHECK = 2.0

_INSTALLATIONS = Scope(label_selector=NAME_LABEL)


async def statuses(
    client: Client, cache: Cache, config: Json | None = None
) -> AsyncGenerator[FleetStatus, None]:
    """Yield the status, and again whenever it differs, under the settings that are installed."""
    look = await Look.begin(client, config)
    changed, reinstalled, last = asyncio.Event(), asyncio.Event(), None
    async with (
        cache.watch(ConfigMap, _INSTALLATIONS, lambda _: reinstalled.set()),
        AsyncExitStack() as watches,
    ):
        informers = await _watch(watches, cache, look, changed.set)
        while True:
            changed.clear()
            status = _status(cache, look, informers)
            if last is None or replace(last, at=status.at) != status:
                yield (last := status)
            await asyncio.sleep(_GAP)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK):
                    await changed.wait()
            if not reinstalled.is_set():
                continue
            reinstalled.clear()
            try:
                look = await Look.begin(client, config)
            except KubeError:
                reinstalled.set()  # The watches' own failures show the outage.
                continue
            # The old watches end last, so that those still wanted need not list again.
            async with watches.pop_all():
                informers = await _watch(watches, cache, look, changed.set)


async def _watch(
    watches: AsyncExitStack, cache: Cache, look: Look, on_change: Callable[[], None]
) -> list[Informer[Any]]:
    informers: list[Informer[Any]] = []
    for kind in KINDS:
        # No more than an area's own namespace is needed, or may be allowed.
        scope = Scope(namespaces_to_try(kind.resource, look.settings)[-1])
        watch = cache.watch(kind, scope, lambda _: on_change())
        informers.append(await watches.enter_async_context(watch))
    for informer in informers:
        await informer.attempted()
    return informers


def _status(cache: Cache, look: Look, informers: Iterable[Informer[Any]]) -> FleetStatus:
    failures = (
        f"{each.kind.resource} are {'out of date' if each.mirror.synced else 'unknown'}: "
        f"{each.last_failure}"
        for each in informers
        if each.last_failure
    )
    warnings = tuple(filter(None, (look.installation.doubt, *failures)))
    return summarize(Capture(cache, look.settings, look.installation, now(), warnings))
