"""A local copy of some objects, kept true by watch events. No I/O."""

from collections.abc import Callable, Iterator
from typing import Generic

import msgspec
from msgspec.structs import replace

from nodesmith.kube.decoding import Unreadable
from nodesmith.kube.interning import Interner
from nodesmith.kube.meta import Key, ObjectT, now
from nodesmith.kube.store import PlainKey, Store, plain_key
from nodesmith.kube.watch import Changed, Event, Listed, ListEnded, ListStarted, NotServed


class Change(msgspec.Struct, Generic[ObjectT], frozen=True, gc=False):
    """An object was created (no `old`), updated, or deleted (no `new`)."""

    old: ObjectT | None
    new: ObjectT | None
    # It was there before we looked, so nobody is waiting for a reaction.
    initial: bool = False

    @property
    def latest(self) -> ObjectT:
        return self.versions[-1] if self.new is None else self.new

    @property
    def versions(self) -> list[ObjectT]:
        return [version for version in (self.old, self.new) if version is not None]

    def alters(self, aspect: Callable[[ObjectT], object]) -> bool:
        """Whether the object came or went, or differs in what `aspect` picks from it."""
        return self.old is None or self.new is None or aspect(self.old) != aspect(self.new)


class Mirror(Generic[ObjectT]):
    """Applies events to a store, and says what each one changed.

    A list is held aside until it is whole, so readers never see half of one. It reuses the
    objects that did not change, and costs a second copy only of those that did.
    """

    def __init__(self, interner: Interner) -> None:
        self.store: Store[ObjectT] = Store()
        self.synced = False
        self.served = True
        self.unreadable: dict[Key, Unreadable] = {}
        self._interner = interner
        self._version = 0
        self._listing: dict[PlainKey, ObjectT | Unreadable] = {}
        # Our own writes that the watch has yet to report, by the version that they made.
        self._ahead: dict[PlainKey, int] = {}
        self._ahead_of_list: set[PlainKey] = set()
        # The UIDs of objects that we have deleted, until the watch reports that they are gone.
        self._doomed: dict[Key, str] = {}

    def apply(self, event: Event[ObjectT]) -> list[Change[ObjectT]]:
        match event:
            case Changed(item, deleted):
                self._version = _ordinal(item.resource_version)
                if self._is_stale(item.key):
                    return []
                return list(self._remove(item.key) if deleted else self._put(item))
            case ListStarted():
                self._listing = {}
                self._ahead_of_list = set(self._ahead)
                self._doomed = {}
            case Listed(items):
                for item in items:
                    self._note(item)
            case ListEnded(resource_version):
                self.served = True
                return self._replace(resource_version)
            case NotServed():
                self.served = False
                self._listing = {}
                return self._replace("")
        return []

    def assume(self, written: ObjectT) -> list[Change[ObjectT]]:
        """Show the result of our own write now, so that the next reconcile does not repeat it."""
        version = _ordinal(written.resource_version)
        if not self.synced or version <= self._ahead.get(written.key, self._version):
            return []
        self._ahead[written.key] = version
        self._ahead_of_list.discard(written.key)
        return list(self._put(written))

    def assume_deleted(self, deleted: ObjectT) -> list[Change[ObjectT]]:
        """Show an object that we have deleted as terminating, so that it is not counted again."""
        stored = self.store.get(deleted.key)
        if stored is None or stored.metadata.uid != deleted.metadata.uid:
            return []
        self._doomed[deleted.key] = deleted.metadata.uid
        terminating = self._with_our_deletion(stored)
        return [] if terminating is stored else [Change(self.store.put(terminating), terminating)]

    def _with_our_deletion(self, item: ObjectT) -> ObjectT:
        if not self._doomed or item.metadata.deletion_timestamp:
            return item
        if self._doomed.get(item.key) != item.metadata.uid:
            return item
        return replace(item, metadata=replace(item.metadata, deletion_timestamp=now()))

    def _is_stale(self, key: Key) -> bool:
        if self._ahead.get(key, 0) > self._version:
            return True
        self._ahead.pop(key, None)
        return False

    def _replace(self, resource_version: str) -> list[Change[ObjectT]]:
        self._version = _ordinal(resource_version)
        listed, self._listing = self._listing, {}
        if not self.synced:
            return self._fill(listed)
        # The list outranks a write made before it began, even if a restore took versions back.
        self._ahead = {
            key: version
            for key, version in self._ahead.items()
            if version > self._version and key not in self._ahead_of_list
        }
        changes: list[Change[ObjectT]] = []
        for gone in {*self.store.keys_outside(listed.keys()), *self.unreadable}:
            if gone not in listed and gone not in self._ahead:
                changes += self._remove(gone)
        # This holds the loop, so an object that is unchanged must cost next to nothing.
        for key, item in listed.items():
            is_news = item is not self.store.get(key) or key in self.unreadable
            if is_news and key not in self._ahead:
                changes += self._put(item, is_compact=True)
        return changes

    def _fill(self, listed: dict[PlainKey, ObjectT | Unreadable]) -> list[Change[ObjectT]]:
        """The first list has nothing to be compared with."""
        changes: list[Change[ObjectT]] = []
        for item in listed.values():
            if isinstance(item, Unreadable):
                self.unreadable[item.key] = item
            else:
                self.store.put(item)
                changes.append(Change(None, item, initial=True))
        self.synced = True
        return changes

    def _note(self, item: ObjectT | Unreadable) -> None:
        if isinstance(item, Unreadable):
            self._listing[item.key] = item
            return
        stored = self.store.get(key := plain_key(item))
        if stored is not None and stored.resource_version == item.resource_version:
            item = stored
        else:
            self._interner.compact(item.metadata)
        self._listing[key] = item

    def _put(
        self, item: ObjectT | Unreadable, *, is_compact: bool = False
    ) -> Iterator[Change[ObjectT]]:
        if isinstance(item, Unreadable):
            # The last readable version stays in the store.
            self.unreadable[item.key] = item
            return
        was_unreadable = bool(self.unreadable) and self.unreadable.pop(item.key, None) is not None
        stored = self.store.get(plain_key(item))
        if stored is None or stored.resource_version != item.resource_version:
            if not is_compact:
                self._interner.compact(item.metadata)
            item = self._with_our_deletion(item)
            self.store.put(item)
            if was_unreadable or not (stored and _is_heartbeat(stored, item)):
                yield Change(stored, item)

    def _remove(self, key: Key) -> Iterator[Change[ObjectT]]:
        self.unreadable.pop(key, None)
        self._doomed.pop(key, None)
        if (old := self.store.pop(key)) is not None:
            yield Change(old, None)


def _is_heartbeat(old: ObjectT, new: ObjectT) -> bool:
    if not new.has_heartbeats:
        return False
    metadata = replace(old.metadata, resource_version=new.resource_version)
    return replace(old, metadata=metadata) == new


def _ordinal(resource_version: str) -> int:
    # Versions of one resource are ordered integers on every server that is backed by etcd.
    # Elsewhere all are 0, and our writes simply wait for the watch.
    return int(resource_version) if resource_version.isdecimal() else 0
