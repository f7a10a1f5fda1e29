"""The objects of one kind, with their indexes. No I/O."""

from collections.abc import Collection
from typing import Generic

from nodesmith.kube.meta import Key, ObjectT
from nodesmith.kube.view import Index


class Store(Generic[ObjectT]):
    def __init__(self) -> None:
        self._objects: dict[Key, ObjectT] = {}
        self._indexes: dict[Index[ObjectT], dict[str, dict[Key, ObjectT]]] = {}

    def __len__(self) -> int:
        return len(self._objects)

    def keys(self) -> Collection[Key]:
        return self._objects.keys()

    def get(self, key: Key) -> ObjectT | None:
        return self._objects.get(key)

    def list(self, namespace: str = "") -> Collection[ObjectT]:
        return _within(self._objects, namespace)

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        if index not in self._indexes:
            self._indexes[index] = {}
            for key, stored in self._objects.items():
                self._file(index, key, stored)
        return _within(self._indexes[index].get(value, {}), namespace)

    def put(self, new: ObjectT) -> ObjectT | None:
        """Store an object, and return the one that it replaces."""
        key = new.key
        old = self.pop(key)
        self._objects[key] = new
        for index in self._indexes:
            self._file(index, key, new)
        return old

    def pop(self, key: Key) -> ObjectT | None:
        old = self._objects.pop(key, None)
        if old is not None:
            for index, buckets in self._indexes.items():
                for value in set(index.values(old)):
                    del buckets[value][key]
                    if not buckets[value]:
                        del buckets[value]
        return old

    def _file(self, index: Index[ObjectT], key: Key, stored: ObjectT) -> None:
        for value in index.values(stored):
            self._indexes[index].setdefault(value, {})[key] = stored


def _within(objects: dict[Key, ObjectT], namespace: str) -> Collection[ObjectT]:
    if not namespace:
        return objects.values()
    return [stored for key, stored in objects.items() if key.namespace == namespace]
