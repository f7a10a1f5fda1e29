"""List, then watch, for ever: a stream of events that never skips a change.

    listing ──done──▶ watching ──closed, cut or silent──▶ watching, from the last version seen
       ▲                  │
       └── 410 or 404 ────┘

Streaming lists are not used, since they fail on an etcd without watch progress reports.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic

import msgspec

from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.client import PAGE_SIZE, Client
from nodesmith.kube.decoding import Unreadable, decode_answer, decode_object, resource_version_of
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import ExpiredError, ForbiddenError, KubeError, NotFoundError, api_error
from nodesmith.kube.meta import Model, ObjectT
from nodesmith.kube.scope import EVERYTHING, Scope


@dataclass(frozen=True, slots=True)
class WatchOptions:
    """Times are in seconds."""

    page_size: int = PAGE_SIZE
    # The server sends a bookmark each minute, so a longer silence means a dead connection.
    silence: float = 90.0
    lifetime: float = 300.0
    retry: Backoff = Backoff(0.2, 5.0)  # noqa: RUF009
    absent_api_interval: float = 10.0


DEFAULT_OPTIONS = WatchOptions()


@dataclass(frozen=True, slots=True)
class ListStarted:
    """A full list begins. One that was left unfinished is void."""


@dataclass(frozen=True, slots=True)
class Listed(Generic[ObjectT]):
    items: Sequence[ObjectT | Unreadable]


@dataclass(frozen=True, slots=True)
class ListEnded:
    """What was listed since `ListStarted` is all that there is."""

    resource_version: str


@dataclass(frozen=True, slots=True)
class Changed(Generic[ObjectT]):
    item: ObjectT | Unreadable
    deleted: bool


@dataclass(frozen=True, slots=True)
class NotServed:
    """The cluster has no such API. It is looked for again after a while."""


@dataclass(frozen=True, slots=True)
class Failed:
    """Something went wrong, and is tried again after a pause."""

    error: KubeError
    failures: int


Event = ListStarted | Listed[ObjectT] | ListEnded | Changed[ObjectT] | NotServed | Failed


class _Envelope(Model):
    type: str
    object: msgspec.Raw


class Watcher(Generic[ObjectT]):
    """Follows one scope of one kind."""

    def __init__(
        self,
        client: Client,
        kind: type[ObjectT],
        scope: Scope = EVERYTHING,
        options: WatchOptions = DEFAULT_OPTIONS,
    ) -> None:
        self._client = client
        self._kind = kind
        self._scope = scope
        self._options = options
        self._version = ""  # Where a watch resumes; empty while a list is needed.
        self._failures = 0

    async def events(self) -> AsyncGenerator[Event[ObjectT], None]:
        while True:
            try:
                async with aclosing(self._watch() if self._version else self._list()) as events:
                    async for event in events:
                        yield event
            except KubeError as error:
                if isinstance(error, ExpiredError | NotFoundError):
                    self._version = ""
                self._failures += 1
                yield Failed(error, self._failures)
                await asyncio.sleep(jittered(self._options.retry.delay(self._failures)))

    async def _list(self) -> AsyncGenerator[Event[ObjectT], None]:
        yield ListStarted()
        try:
            async for page in self._client.pages(self._kind, self._scope, self._options.page_size):
                yield Listed(page.items)
        except (NotFoundError, ForbiddenError):
            # A 404 alone could come from a proxy, or from a server that is still starting. And
            # RBAC refuses a request before the server notices that it has no such API.
            if await Discovery(self._client).serves(self._kind.resource):
                raise
            yield NotServed()
            await asyncio.sleep(jittered(self._options.absent_api_interval))
        else:
            self._version = page.resource_version
            yield ListEnded(self._version)

    async def _watch(self) -> AsyncGenerator[Event[ObjectT], None]:
        params = {
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(round(jittered(self._options.lifetime, spread=1))),
        }
        stream = self._client.watch_lines(self._kind, self._scope, params, self._options.silence)
        async with aclosing(stream) as lines:
            async for line in lines:
                if event := self._advance(line):
                    yield event
        # A server that is shutting down closes each new watch at once.
        await asyncio.sleep(jittered(self._options.retry.first))

    def _advance(self, line: bytes) -> Changed[ObjectT] | None:
        envelope = decode_answer(_Envelope, line)
        if envelope.type == "ERROR":
            raise api_error(bytes(envelope.object))
        self._failures = 0
        if envelope.type == "BOOKMARK":
            self._version = resource_version_of(envelope.object)
            return None
        item = decode_object(self._kind, envelope.object)
        self._version = item.resource_version
        return Changed(item, deleted=envelope.type == "DELETED")
