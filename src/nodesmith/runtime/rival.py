"""Noticing the operator that an area replaces."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from nodesmith.kube.cache import Cache
from nodesmith.kube.core import Deployment
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.runtime.live import Live

# Marks our own Deployment, which may have been given the rival's name.
APP_LABEL = "app.kubernetes.io/name"
APP_NAME = "nodesmith"


def scope_of(rival: Key) -> Scope:
    return Scope(rival.namespace, rival.name)


def rivalry(deployments: Iterable[Deployment]) -> str:
    """Say why an area must stay passive beside these Deployments, if it must.

    Readiness is no test: an operator that is starting or crashing may act at any moment.
    """
    for found in sorted(deployments, key=lambda deployment: deployment.key):
        pods = found.spec.replicas or found.status.replicas or found.status.terminating_replicas
        if pods and found.metadata.labels.get(APP_LABEL) != APP_NAME:
            return f"passive while Deployment {found.key} runs: scale it to 0 or delete it"
    return ""


@asynccontextmanager
async def watch_rival(cache: Cache, rival: Key | None) -> AsyncIterator[Live[str]]:
    """Keep `rivalry` current during the block, which starts once it is known."""
    reason = Live("")
    if rival is None:
        yield reason
        return
    async with cache.watch(Deployment, scope_of(rival)) as informer:
        await informer.synced()

        def judge(_: object) -> None:
            reason.set(rivalry(informer.mirror.store.list()))

        async with cache.watch(Deployment, scope_of(rival), judge):
            yield reason
