"""Reading and writing owners, of whatever kind, within one namespace."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec

from nodesmith.errors import InputError
from nodesmith.kube.client import Client, write_params
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import ForbiddenError, NotFoundError
from nodesmith.kube.meta import Json, Key, ObjectMeta, Resource
from nodesmith.kube.patch import PatchType, merge_patch
from nodesmith.kube.scope import collection_path, object_path
from nodesmith.optimize.api.orm import Locator, Mappings
from nodesmith.optimize.orm.mappings import selector_of

AGGREGATE_LABEL = "nodesmith.dev/aggregate-to-owners"

_MAX_ANCESTORS = 10
# The operator has rights on these for other purposes, which a mapping must not borrow.
_RESERVED = re.compile(
    r"|(.*\.)?(nodesmith\.dev|turbonomic\.io)|\w+\.k8s\.io|.*\.authorization\.k8s\.io"
    r"|machine\.(sapcloud|openshift)\.io|cluster\.x-k8s\.io|(tuned|compliance)\.openshift\.io"
)


@dataclass(frozen=True, slots=True)
class Owner:
    resource: Resource
    body: Json

    @property
    def metadata(self) -> ObjectMeta:
        return msgspec.convert(self.body["metadata"], ObjectMeta)

    @property
    def locator(self) -> Locator:
        resource, metadata = self.resource, self.metadata
        return Locator(
            api_version=resource.api_version,
            kind=resource.kind,
            name=metadata.name,
            uid=metadata.uid,
        )

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.metadata.name}"


async def read_owner(client: Client, locator: Locator, namespace: str) -> Owner:
    """Raise InputError unless there is exactly one, and the operator may read it."""
    resource = await _resource(client, locator)
    async with _explained(resource, locator):
        if locator.name:
            path = object_path(resource, Key(locator.name, namespace))
            found = [msgspec.json.decode(await client.request("GET", path, resource=resource))]
        else:
            params = {"labelSelector": str(selector_of(locator, Mappings())), "limit": "2"}
            path = collection_path(resource, namespace)
            answer = await client.request("GET", path, params=params, resource=resource)
            found = msgspec.json.decode(answer)["items"]
    if len(found) != 1:
        raise InputError(f"{'several' if found else 'no'} {resource} have the owner's labels")
    return Owner(resource, found[0])


async def read_ancestor(client: Client, metadata: ObjectMeta, definition: str) -> Owner:
    """Follow the controllers upwards to the one whose CRD has that name."""
    for _ in range(_MAX_ANCESTORS):
        above = next((each for each in metadata.owner_references if each.controller), None)
        if above is None:
            break
        locator = Locator(api_version=above.api_version, kind=above.kind, name=above.name)
        owner = await read_owner(client, locator, metadata.namespace)
        if str(owner.resource) == definition:
            return owner
        metadata = owner.metadata
    raise InputError(f"none of its owners is one of {definition}")


async def write_owner(client: Client, owner: Owner, body: Json) -> None:
    """Raise ConflictError if the owner has changed since it was read."""
    if patch := merge_patch(owner.body, body):
        metadata = owner.metadata
        async with _explained(owner.resource, owner.locator):
            await client.request(
                "PATCH",
                object_path(owner.resource, Key(metadata.name, metadata.namespace)),
                # A field that the schema lacks would be dropped without a word.
                params=write_params(PatchType.MERGE) | {"fieldValidation": "Strict"},
                body=patch | {"metadata": {"resourceVersion": metadata.resource_version}},
                content_type=PatchType.MERGE,
                resource=owner.resource,
            )


async def _resource(client: Client, locator: Locator) -> Resource:
    group = locator.api_version.rpartition("/")[0]
    if _RESERVED.fullmatch(group):
        raise InputError(f"a {locator.kind} of {locator.api_version} cannot be an owner")
    resource = await Discovery(client).resolve(locator.api_version, locator.kind)
    if resource is None:
        raise InputError(f"the cluster has no kind {locator.kind} in {locator.api_version}")
    if not resource.namespaced:
        raise InputError(f"{resource} have no namespace, and a mapping reaches only its own")
    return resource


@asynccontextmanager
async def _explained(resource: Resource, locator: Locator) -> AsyncIterator[None]:
    try:
        yield
    except NotFoundError:
        raise InputError(f"there is no {resource.kind} {locator.name}") from None
    except ForbiddenError as error:
        raise InputError(
            f"{error}: allow get, list and patch on {resource} in a ClusterRole "
            f"with the label {AGGREGATE_LABEL}=true"
        ) from None
