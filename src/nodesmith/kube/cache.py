"""The one cache that all controllers of a process share, and the live View on it.

A kind is watched only while somebody holds a subscription, and its objects are dropped when the
last one ends.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from nodesmith.kube.client import Client
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.informer import Handler, Informer
from nodesmith.kube.interning import Interner
from nodesmith.kube.lookout import Lookout
from nodesmith.kube.meta import Key, Object, ObjectT
from nodesmith.kube.mirror import Change, Mirror
from nodesmith.kube.scope import EVERYTHING, Scope
from nodesmith.kube.tasks import task_group
from nodesmith.kube.view import Index
from nodesmith.kube.watch import DEFAULT_OPTIONS, Watcher, WatchOptions


def _ignore(change: Change[Any]) -> None:
    """The handler of a subscriber that only reads."""


class Cache:
    """Make one with `open_cache`. Its reading methods are those of `View`."""

    def __init__(self, client: Client, tasks: asyncio.TaskGroup, options: WatchOptions) -> None:
        self._client = client
        self._tasks = tasks
        self._options = options
        self._interner = Interner()
        self._lookout = Lookout(client, options.absent_api_interval)
        self._wider: dict[type[Object], type[Any]] = {}
        self._informers: dict[type[Object], dict[Scope, Informer[Any]]] = {}
        self._running: dict[Informer[Any], asyncio.Task[None]] = {}

    def widen(self, kind: type[ObjectT], wider: type[ObjectT]) -> None:
        """Give those who ask for `kind` a subclass that others need anyway, and so cache it once.

        Call this before `kind` is watched.
        """
        self._wider[kind] = wider

    @asynccontextmanager
    async def watch(
        self,
        kind: type[ObjectT],
        scope: Scope = EVERYTHING,
        handler: Handler[ObjectT] = _ignore,
        *,
        replay: bool = True,
    ) -> AsyncIterator[Informer[ObjectT]]:
        """Keep a scope cached during the block; `handler` hears of every object and change.

        The block starts at once: await the informer's `synced()` before reading. A scope with a
        selector answers no View question, so read it from the informer's `mirror.store`. Without
        `replay`, the handler is spared what is cached already: 150,000 calls would hold the loop.
        """
        kind = self._wider.get(kind, kind)
        informer = self._informers.get(kind, {}).get(scope) or self._start(kind, scope)
        informer.handlers.append(handler)
        try:
            for existing in (
                informer.mirror.store.list() if replay and handler is not _ignore else ()
            ):
                informer.call(handler, Change(None, existing, initial=True))
            yield informer
        finally:
            informer.handlers.remove(handler)
            if not informer.handlers:
                del self._informers[kind][scope]
                self._running.pop(informer).cancel()

    @asynccontextmanager
    async def watch_all(
        self, scope: Scope, handlers: Mapping[type[Object], Handler[Any]], *, replay: bool = True
    ) -> AsyncIterator[None]:
        """`watch` several kinds, and start the block only when all of them have synced."""
        async with AsyncExitStack() as stack:
            informers = [
                await stack.enter_async_context(self.watch(kind, scope, handler, replay=replay))
                for kind, handler in handlers.items()
            ]
            for informer in informers:
                await informer.synced()
            yield

    def assume(self, written: Object) -> None:
        """Show the server's answer to a write without waiting for the watch to repeat it."""
        for informer in self._covering(written):
            informer.notify(informer.mirror.assume(written))

    def assume_deleted(self, deleted: Object) -> None:
        """Show an object as terminating from the moment that the server accepted its deletion."""
        for informer in self._covering(deleted):
            informer.notify(informer.mirror.assume_deleted(deleted))

    def unsynced(self) -> list[str]:
        """Describe each watch that has yet to deliver its first list."""
        return [
            f"{informer.kind.resource} are not listed yet"
            + (f": {informer.last_failure}" if informer.last_failure else "")
            for informer in self._running
            if not informer.mirror.synced
        ]

    def get(self, kind: type[ObjectT], name: str, namespace: str = "") -> ObjectT | None:
        mirror = self._mirror(kind, namespace, name)
        found = mirror.store.get((name, namespace))
        if found is None and (key := Key(name, namespace)) in mirror.unreadable:
            raise UnknownStateError(mirror.unreadable[key].problem)
        return found

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        return self._mirror(kind, namespace).store.list(self._filter(kind, namespace))

    def lookup(self, index: Index[ObjectT], value: str, namespace: str = "") -> Collection[ObjectT]:
        store = self._mirror(index.kind, namespace).store
        return store.lookup(index, value, self._filter(index.kind, namespace))

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        mirror = self._mirror(kind, namespace)
        return [
            item.problem
            for key, item in mirror.unreadable.items()
            if namespace in ("", key.namespace) and mirror.store.get(key) is None
        ]

    def serves(self, kind: type[Object]) -> bool:
        for informer in self._of(kind).values():
            if informer.mirror.synced:
                return informer.mirror.served
        raise UnknownStateError(f"{kind.resource} are not in the cache")

    def _covering(self, subject: Object) -> Iterator[Informer[Any]]:
        for informer in self._informers.get(type(subject), {}).values():
            if informer.scope.covers(subject.metadata.namespace, subject.name):
                yield informer

    def _start(self, kind: type[ObjectT], scope: Scope) -> Informer[ObjectT]:
        informer = Informer(kind, scope, self._interner)
        self._informers.setdefault(kind, {})[scope] = informer
        self._running[informer] = self._tasks.create_task(
            informer.run(Watcher(self._client, kind, scope, self._options, self._lookout)),
            name=f"watch {kind.resource}",
            # The watch is shared, so its logs do not carry the first subscriber's fields.
            context=contextvars.Context(),
        )
        return informer

    def _of(self, kind: type[Object]) -> Mapping[Scope, Informer[Any]]:
        return self._informers.get(self._wider.get(kind, kind), {})

    def _mirror(self, kind: type[ObjectT], namespace: str, name: str = "") -> Mirror[ObjectT]:
        informers = self._of(kind)
        # Most kinds have one watch, and this is the hottest path of every reconcile.
        if len(informers) == 1 and (whole := informers.get(EVERYTHING)) and whole.mirror.synced:
            return whole.mirror
        for scope in (Scope(namespace, name), Scope(namespace), EVERYTHING):
            informer = informers.get(scope)
            if informer is not None and informer.mirror.synced:
                return informer.mirror
        raise UnknownStateError(f"{kind.resource} are not in the cache")

    def _filter(self, kind: type[Object], namespace: str) -> str:
        """Return the namespace to filter by, which is none where the watch has done it."""
        informer = self._of(kind).get(Scope(namespace))
        return "" if informer is not None and informer.mirror.synced else namespace


@asynccontextmanager
async def open_cache(
    client: Client, options: WatchOptions = DEFAULT_OPTIONS
) -> AsyncIterator[Cache]:
    """Own a cache's watches during the block. Subscriptions must end before it does."""
    async with task_group() as tasks:
        yield Cache(client, tasks, options)
