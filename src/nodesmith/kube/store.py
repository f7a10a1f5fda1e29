"""The objects of one kind, with their indexes. No I/O."""

from collections.abc import Callable, Collection, Iterable, Iterator, KeysView
from typing import Generic

from nodesmith.kube.meta import Key, Object, ObjectT
from nodesmith.kube.view import Index

# Equal to a Key, but quicker to make, and the garbage collector stops visiting plain tuples.
PlainKey = tuple[str, str]


def plain_key(subject: Object) -> PlainKey:
    metadata = subject.metadata
    return metadata.name, metadata.namespace


class Store(Generic[ObjectT]):
    def __init__(self) -> None:
        self._objects: dict[PlainKey, ObjectT] = {}
        # By their functions, so that a kind and its subclass can share one.
        self._indexes: dict[
            Callable[[ObjectT], Iterable[str]], dict[str, dict[PlainKey, ObjectT]]
        ] = {}

    def __len__(self) -> int:
        return len(self._objects)

    def keys(self) -> Collection[Key]:
        return [Key(*key) for key in self._objects]

    def keys_outside(self, kept: KeysView[PlainKey]) -> Iterator[Key]:
        return (Key(*key) for key in self._objects if key not in kept)

    def get(self, key: PlainKey) -> ObjectT | None:
        return self._objects.get(key)

    def list(self, namespace: str = "") -> Collection[ObjectT]:
        return _within(self._objects, namespace)

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        buckets = self._indexes.get(index.values)
        if buckets is None:
            buckets = self._indexes[index.values] = {}
            for key, stored in self._objects.items():
                for filed in index.values(stored):
                    buckets.setdefault(filed, {})[key] = stored
        return _within(buckets.get(value, {}), namespace)

    def put(self, new: ObjectT) -> ObjectT | None:
        """Store an object, and return the one that it replaces."""
        key = plain_key(new)
        old = self.pop(key)
        self._objects[key] = new
        for values_of, buckets in self._indexes.items():
            for value in values_of(new):
                buckets.setdefault(value, {})[key] = new
        return old

    def pop(self, key: PlainKey) -> ObjectT | None:
        old = self._objects.pop(key, None)
        if old is not None:
            for values_of, buckets in self._indexes.items():
                for value in set(values_of(old)):
                    del buckets[value][key]
                    if not buckets[value]:
                        del buckets[value]
        return old


def _within(objects: dict[PlainKey, ObjectT], namespace: str) -> Collection[ObjectT]:
    if not namespace:
        return objects.values()
    return [stored for (_, its), stored in objects.items() if its == namespace]
