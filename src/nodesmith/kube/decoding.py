"""From the API server's JSON to narrow Structs, so that one bad object spoils only itself."""

from dataclasses import dataclass
from typing import Generic

import msgspec

from nodesmith.kube.errors import TransportError
from nodesmith.kube.meta import Key, Model, ObjectT


@dataclass(frozen=True, slots=True)
class Unreadable:
    """An object that exists, but whose content does not fit its Struct."""

    key: Key
    resource_version: str
    problem: str


class _Identity(Model):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class _Identified(Model):
    metadata: _Identity


class _ListMeta(Model):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _List(Model):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


@dataclass(frozen=True, slots=True)
class Page(Generic[ObjectT]):
    """One page of a list. All pages of a list show the cluster at `resource_version`."""

    items: list[ObjectT | Unreadable]
    resource_version: str
    next_page: str


def decode_object(kind: type[ObjectT], data: bytes | msgspec.Raw) -> ObjectT | Unreadable:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        identity = _identity(data)
        key = Key(identity.name, identity.namespace)
        problem = f"{kind.resource.kind} {key} cannot be read: {error}"
        return Unreadable(key, identity.resource_version, problem)


def decode_page(kind: type[ObjectT], data: bytes) -> Page[ObjectT]:
    try:
        page = msgspec.json.decode(data, type=_List)
    except msgspec.DecodeError as error:
        raise garbled(error) from error
    items = [decode_object(kind, item) for item in page.items or ()]
    return Page(items, page.metadata.resource_version, page.metadata.next_page)


def resource_version_of(data: bytes | msgspec.Raw) -> str:
    return _identity(data).resource_version


def _identity(data: bytes | msgspec.Raw) -> _Identity:
    try:
        return msgspec.json.decode(data, type=_Identified).metadata
    except msgspec.DecodeError as error:
        raise garbled(error) from error


def garbled(error: msgspec.DecodeError) -> TransportError:
    return TransportError(f"the answer is not that of a Kubernetes API server: {error}")
