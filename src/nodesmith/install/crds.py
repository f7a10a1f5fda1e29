"""Installing the CustomResourceDefinitions."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum

from nodesmith.errors import NodesmithError
from nodesmith.fleet.areas import AREAS, AreaEntry
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition
from nodesmith.kube.crd import Definition
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json

MANAGED_BY = "app.kubernetes.io/managed-by"
READY_TIMEOUT = 60.0

# Deleting a CRD deletes all its objects, so no deployment tool may prune one.
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


class Outcome(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    FOREIGN = "left alone: installed by something else"


def crd_manifests(areas: Sequence[AreaEntry] = AREAS) -> list[Json]:
    return [_manifest(definition) for area in areas for definition in area.definitions()]


async def install_crds(client: Client, areas: Sequence[AreaEntry] = AREAS) -> dict[str, Outcome]:
    """Create or upgrade our CRDs, wait until they are served, and say what became of each."""
    definitions = [definition for area in areas for definition in area.definitions()]
    outcomes = {str(each.kind.resource): await _install(client, each) for each in definitions}
    for definition in definitions:
        await _wait_until_served(client, definition)
    return outcomes


def _manifest(definition: Definition) -> Json:
    manifest = definition.manifest()
    manifest["metadata"] |= {"labels": {MANAGED_BY: "nodesmith"}, "annotations": dict(_KEEP)}
    return manifest


async def _install(client: Client, definition: Definition) -> Outcome:
    before = await client.find(CustomResourceDefinition, str(definition.kind.resource))
    if before and before.metadata.labels.get(MANAGED_BY) != "nodesmith":
        return Outcome.FOREIGN
    after = await client.apply(CustomResourceDefinition, _manifest(definition))
    if before is None:
        return Outcome.CREATED
    is_same = before.metadata.generation == after.metadata.generation
    return Outcome.UNCHANGED if is_same else Outcome.CONFIGURED


async def _wait_until_served(client: Client, definition: Definition) -> None:
    resource, discovery = definition.kind.resource, Discovery(client)
    try:
        async with asyncio.timeout(READY_TIMEOUT):
            while True:
                # For a moment, a new API is listed but not yet described.
                with suppress(NotFoundError):
                    if await discovery.serves(resource):
                        return
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise NodesmithError(
            f"the cluster does not serve {resource} as {resource.api_version}: "
            f"see `kubectl describe crd {resource}`"
        ) from None
