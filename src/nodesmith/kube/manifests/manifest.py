"""The Kubernetes objects in a file, with Lists opened as kubectl opens them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from nodesmith.kube.manifests.document import Document
from nodesmith.kube.manifests.encoding import Data
from nodesmith.kube.manifests.errors import FieldPath
from nodesmith.kube.manifests.stream import Origin, RawJson, bulk_document, documents
from nodesmith.kube.meta import Model


class _Names(Model):
    name: str | None = None
    namespace: str | None = None


class _Head(Model):
    """What identifies an object."""

    api_version: str | None = None
    kind: str | None = None
    metadata: _Names | None = None


class _Outer(_Head):
    """A document. To kubectl it is a list if it has `items`, whatever its kind."""

    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET


class _Item(_Head):
    """An item of a list, whose own `items` can be any field."""

    items: Any = None


class Manifest(Document):
    """One Kubernetes object. A name or namespace that it does not give is the empty string."""

    __slots__ = ("_inherits_kind", "api_version", "kind", "name", "namespace")

    def __init__(
        self,
        raw: RawJson,
        origin: Origin,
        path: FieldPath,
        head: _Head,
        parent: _Head | None = None,
    ) -> None:
        super().__init__(raw, origin, path)
        self.api_version = head.api_version or ""
        self.kind = head.kind or ""
        names = head.metadata or _Names()
        self.name = names.name or ""
        self.namespace = names.namespace or ""
        self._inherits_kind = False
        # The API server leaves both out of the items of a PodList.
        if parent is not None and not self.api_version and not self.kind:
            self.api_version = parent.api_version or ""
            self.kind = (parent.kind or "").removesuffix("List")
            self._inherits_kind = True
        if not self.kind:
            raise self.error("this field is required", "kind")
        if not self.api_version:
            raise self.error("this field is required", "apiVersion")
        if self.api_version.count("/") > 1:
            raise self.error("expected a version or group/version, such as apps/v1", "apiVersion")

    def __repr__(self) -> str:
        return f"<Manifest {self.kind} {self.name!r} from {self.source}>"

    def _json(self) -> RawJson:
        if not self._inherits_kind:
            return self._raw
        fields = msgspec.json.decode(self._raw, type=dict[str, msgspec.Raw])
        inherited = {"apiVersion": self.api_version, "kind": self.kind}
        return msgspec.json.encode({**inherited, **fields, **inherited})


def parse_manifests(data: Data, source: str) -> list[Manifest]:
    """Return the objects in a file's content, in order. `source` names the file in errors."""
    if whole := bulk_document(data, source):
        # Saves the pass that finds where each document ends. If it fails, that pass says why.
        with suppress(msgspec.DecodeError, RecursionError):
            return list(_objects(*whole))
    return [each for raw, origin in documents(data, source) for each in _objects(raw, origin)]


def _objects(raw: RawJson, origin: Origin) -> Iterator[Manifest]:
    document = Document(raw, origin)
    try:
        # Not `decode`, which would read `items: null` as no list, where kubectl sees an empty one.
        outer = msgspec.json.decode(raw, type=_Outer)
    except msgspec.ValidationError:
        outer = document.decode(_Outer)  # Fails too, but names the line and the field.
    if outer.items is msgspec.UNSET:
        yield Manifest(raw, origin, (), outer)
        return
    if not outer.kind:
        raise document.error("this field is required", "kind")
    for index, item in enumerate(outer.items or ()):
        path = ("items", index)
        head = Document(item, origin, path).decode(_Item)
        if isinstance(head.items, list):
            problem = "kubectl takes no List inside a List: move these items to the outer one"
            raise Document(item, origin, path).error(problem, "items")
        yield Manifest(item, origin, path, head, outer)
