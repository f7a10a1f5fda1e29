"""Views that need no cluster: a fixed set of objects, and changes laid over another view."""

from collections.abc import Collection, Iterable
from typing import Any

from nodesmith.kube.manifests import Manifest
from nodesmith.kube.meta import Key, Object, ObjectT
from nodesmith.kube.store import Store
from nodesmith.kube.view import Index, View


class Snapshot:
    """A View of the given objects. It serves an API only if it holds an object of it."""

    def __init__(self, objects: Iterable[Object | Manifest] = ()) -> None:
        self._stores: dict[type[Object], Store[Any]] = {}
        # Manifests are decoded when a decision first asks for their kind.
        self._given: dict[tuple[str, str], list[Object | Manifest]] = {}
        for given in objects:
            source = given if isinstance(given, Manifest) else given.resource
            self._given.setdefault((source.api_version, source.kind), []).append(given)

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        return self._store(kind).get(Key(name, namespace))

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        return self._store(kind).list(namespace)

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        return self._store(index.kind).lookup(index, value, namespace)

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        return ()  # A manifest that does not fit raises instead.

    def serves(self, kind: type[Object]) -> bool:
        return (kind.resource.api_version, kind.resource.kind) in self._given

    def _store(self, kind: type[ObjectT]) -> Store[ObjectT]:
        if kind not in self._stores:
            store: Store[Any] = Store()
            for given in self._given.get((kind.resource.api_version, kind.resource.kind), ()):
                store.put(given.decode(kind) if isinstance(given, Manifest) else given)
            self._stores[kind] = store
        return self._stores[kind]


class Overlay:
    """A View of `base` as it would be with the objects of `changes` in place of its own."""

    def __init__(self, base: View, changes: View) -> None:
        self._base = base
        self._changes = changes

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        return self._changes.get(kind, name, namespace) or self._base.get(kind, name, namespace)

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        kept = self._unchanged(kind, self._base.list(kind, namespace))
        return [*kept, *self._changes.list(kind, namespace)]

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        kept = self._unchanged(index.kind, self._base.lookup(index, value, namespace))
        return [*kept, *self._changes.lookup(index, value, namespace)]

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        return self._base.unreadable(kind, namespace)

    def serves(self, kind: type[Object]) -> bool:
        return self._changes.serves(kind) or self._base.serves(kind)

    def _unchanged(self, kind: type[ObjectT], objects: Iterable[ObjectT]) -> Iterable[ObjectT]:
        return (found for found in objects if self._changes.get(kind, *found.key) is None)
