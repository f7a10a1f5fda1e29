"""Applying manifests of any kind, as `kubectl apply --server-side` does."""

from collections.abc import Iterable

from nodesmith.errors import InputError
from nodesmith.kube.client import Client, write_params
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import Json, Key
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import object_path


async def apply_all(client: Client, bodies: Iterable[Json]) -> None:
    """Apply each manifest in turn, stopping at the first that the server refuses."""
    discovery = Discovery(client)
    for body in bodies:
        api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
        resource = await discovery.resolve(api_version, kind)
        if resource is None:
            raise InputError(f"the cluster has no kind {kind} in {api_version}: install its CRD")
        key = Key(metadata["name"], metadata.get("namespace") or client.credentials.namespace)
        await client.request(
            "PATCH",
            object_path(resource, key),
            params=write_params(PatchType.APPLY) | {"fieldValidation": "Strict"},
            body=body,
            content_type=PatchType.APPLY,
            resource=resource,
        )
