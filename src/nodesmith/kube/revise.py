"""Changing an object without a cache, as a command does."""

from collections.abc import Callable

from nodesmith.kube.client import Client
from nodesmith.kube.errors import ConflictError, NotFoundError
from nodesmith.kube.meta import Json, ObjectT


async def revise(client: Client, first: ObjectT, patch_for: Callable[[ObjectT], Json]) -> None:
    """Compare-and-swap, since a merge patch replaces lists that others write to as well."""
    current: ObjectT | None = first
    while current and (patch := patch_for(current)):
        metadata = patch.get("metadata", {}) | {"resourceVersion": current.resource_version}
        try:
            await client.patch(type(first), first.key, patch | {"metadata": metadata})
        except (ConflictError, NotFoundError):
            current = await client.find(type(first), *first.key)
        else:
            return
