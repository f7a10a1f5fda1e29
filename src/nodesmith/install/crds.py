"""Installing the CustomResourceDefinitions."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import msgspec

from nodesmith.errors import NodesmithError
from nodesmith.fleet.areas import AREAS, AreaEntry
from nodesmith.install.objects import Objects, Outcome, Ref, labels_of
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition
from nodesmith.kube.crd import Definition
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json, Key, Labels, Resource

MANAGED_BY = "app.kubernetes.io/managed-by"
READY_TIMEOUT = 60.0

# Deleting a CRD deletes all its objects, so no deployment tool may prune one.
KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def crd_manifests(areas: Sequence[AreaEntry] = AREAS) -> list[Json]:
    return [crd_manifest(definition) for definition in _definitions(areas)]


def crd_manifest(definition: Definition) -> Json:
    manifest: Json = msgspec.json.decode(_encoded(definition))
    manifest["metadata"]["annotations"] = dict(KEEP)
    if not definition.borrowed:
        manifest["metadata"]["labels"] = {MANAGED_BY: "nodesmith"}
    return manifest


@cache
def _encoded(definition: Definition) -> bytes:
    """Deriving a schema is slow. It is kept as JSON, since callers change what they get."""
    return msgspec.json.encode(definition.manifest())


def is_ours(labels: Labels) -> bool:
    """Whether a CRD with these labels is nodesmith's to upgrade."""
    return labels.get(MANAGED_BY) == "nodesmith"


async def install_crds(client: Client, areas: Sequence[AreaEntry] = AREAS) -> dict[str, Outcome]:
    """Create or upgrade our CRDs, wait until they are served, and say what became of each."""
    return await install_definitions(client, _definitions(areas))


async def install_definitions(
    client: Client, definitions: Sequence[Definition]
) -> dict[str, Outcome]:
    objects = Objects(client)
    outcomes = {str(each.kind.resource): await _install(objects, each) for each in definitions}
    # It remembers an API's other kinds, so most need no request.
    discovery = Discovery(client)
    for definition in definitions:
        await _wait_until_served(discovery, definition.kind.resource)
    return outcomes


def _definitions(areas: Sequence[AreaEntry]) -> list[Definition]:
    """Several areas may need the same one."""
    return list({each.kind: each for area in areas for each in area.definitions()}.values())


async def _install(objects: Objects, definition: Definition) -> Outcome:
    if definition.borrowed:
        return await objects.supply(crd_manifest(definition))
    ref = Ref(CustomResourceDefinition.resource, Key(str(definition.kind.resource)))
    live = await objects.read(ref)
    if live and not is_ours(labels_of(live)):
        return Outcome.FOREIGN
    return await objects.apply_over(ref, live, crd_manifest(definition))


async def _wait_until_served(discovery: Discovery, resource: Resource) -> None:
    try:
        async with asyncio.timeout(READY_TIMEOUT):
            while True:
                # For a moment, a new API is listed but not yet described.
                with suppress(NotFoundError):
                    if await discovery.resolve(resource.api_version, resource.kind) == resource:
                        return
                await asyncio.sleep(0.05)
    except TimeoutError:
        raise NodesmithError(
            f"the cluster does not serve {resource} as {resource.api_version}: "
            f"see `kubectl describe crd {resource}`"
        ) from None
