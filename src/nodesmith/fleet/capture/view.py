"""A View of objects that stay JSON until a decision asks for them, as whichever Struct it likes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec.structs import force_setattr

from nodesmith.fleet.capture.kinds import KindId, id_of
from nodesmith.kube.decoding import Unreadable, decode_object
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.manifests import Manifest, ManifestError
from nodesmith.kube.meta import Key, Model, Object, ObjectT
from nodesmith.kube.store import Store
from nodesmith.kube.view import Index, View
from nodesmith.runtime.interpreter import without_collections

Item = Manifest | bytes


class Coverage(Model):
    """How much of a kind was read."""

    api_version: str
    kind: str
    state: Literal["Listed", "NotServed", "Forbidden"]
    # If it was not listed everywhere.
    namespaces: tuple[str, ...] = ()


class CapturedView:
    """Without `coverage`, the objects are somebody's manifests, and are all that there is.

    Then one that does not fit its kind raises ManifestError, where a cluster's is `unreadable`.
    One that names no namespace is in its kind's of `homes`, or else in `default`. `complete` may
    fill in more of each manifest's object.
    """

    def __init__(
        self,
        items: Mapping[KindId, Sequence[Item]],
        coverage: Sequence[Coverage] | None = None,
        homes: Mapping[KindId, str] | None = None,
        complete: Callable[[Object], None] = lambda found: None,
    ) -> None:
        self._complete = complete
        self._homes = homes or {}
        self._items = items
        self._coverage = (
            None if coverage is None else {(c.api_version, c.kind): c for c in coverage}
        )
        self._stores: dict[type[Object], Store[Any]] = {}
        self._unreadable: dict[type[Object], dict[Key, str]] = {}

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        key = Key(name, namespace)
        found = self._store(kind, namespace).get(key)
        if found is None and key in self._unreadable[kind]:
            raise UnknownStateError(self._unreadable[kind][key])
        return found

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        return self._store(kind, namespace).list(namespace)

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        return self._store(index.kind, namespace).lookup(index, value, namespace)

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        self._store(kind, namespace)
        problems = self._unreadable[kind].items()
        return [problem for key, problem in problems if namespace in ("", key.namespace)]

    def serves(self, kind: type[Object]) -> bool:
        if self._coverage is None:
            return id_of(kind.resource) in self._items
        if covered := self._coverage.get(id_of(kind.resource)):
            return covered.state != "NotServed"
        raise UnknownStateError(f"{kind.resource} were not read")

    def _store(self, kind: type[ObjectT], namespace: str) -> Store[ObjectT]:
        if self._coverage is not None:
            covered = self._coverage.get(id_of(kind.resource))
            if covered is None:
                raise UnknownStateError(f"{kind.resource} were not read")
            if covered.state == "Forbidden":
                raise UnknownStateError(f"listing {kind.resource} is forbidden")
            if covered.namespaces and namespace not in covered.namespaces:
                where = ", ".join(covered.namespaces)
                raise UnknownStateError(f"{kind.resource} were read only in {where}")
        if kind not in self._stores:
            self._fill(kind)
        return self._stores[kind]

    def _fill(self, kind: type[Object]) -> None:
        store: Store[Any] = Store()
        unreadable = {}
        with without_collections():
            for item in self._items.get(id_of(kind.resource), ()):
                found = self._decode(kind, item)
                if isinstance(found, Unreadable):
                    unreadable[found.key] = found.problem
                else:
                    store.put(found)
        self._stores[kind], self._unreadable[kind] = store, unreadable

    def _decode(self, kind: type[ObjectT], item: Item) -> ObjectT | Unreadable:
        if isinstance(item, bytes):
            return decode_object(kind, item)
        try:
            found = item.decode(kind)
        except ManifestError:
            if self._coverage is None:
                raise
            return decode_object(kind, msgspec.json.encode(item.body))
        namespace = item.namespace or self._homes.get(id_of(kind.resource), "default")
        force_setattr(found.metadata, "namespace", namespace if kind.resource.namespaced else "")
        self._complete(found)
        return found


def require_whole(view: View, kinds: Iterable[type[Object]]) -> None:
    """Raise UnknownStateError unless every object of these kinds can be read."""
    for kind in kinds:
        for problem in sorted(view.unreadable(kind)):
            raise UnknownStateError(problem)
