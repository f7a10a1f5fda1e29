"""Writes for controllers that count: one whose outcome is unknown is looked up before the next."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from nodesmith.kube.errors import ApiError, TransportError, UnknownStateError
from nodesmith.kube.meta import Json, Key, Object, ObjectT
from nodesmith.kube.patch import PatchType
from nodesmith.runtime.context import Context
from nodesmith.runtime.writer import Writer

_T = TypeVar("_T")

_MAX_BATCH = 16


class ConfirmingWriter(Writer):
    def __init__(self, context: Context) -> None:
        super().__init__(context.client, context.cache)
        self._doubts: dict[object, tuple[type[Object], Key]] = {}

    async def confirm(self) -> None:
        """Make the cache show what became of each write that got no clear answer."""
        for token, (kind, key) in list(self._doubts.items()):
            # An object that cannot be read must not keep every other pool waiting.
            with suppress(UnknownStateError):
                cached = self._cache.get(kind, *key)
                if live := await self._client.find(kind, *key):
                    self._cache.assume(live)
                elif cached:
                    self._cache.assume_deleted(cached)
            self._doubts.pop(token, None)

    async def create(self, kind: type[ObjectT], body: Json) -> ObjectT:
        with self._doubting(kind, Key(body["metadata"]["name"], body["metadata"]["namespace"])):
            return await super().create(kind, body)

    async def patch(
        self,
        current: ObjectT,
        patch: Json,
        *,
        subresource: str = "",
        if_unchanged: bool = False,
        patch_type: PatchType = PatchType.MERGE,
    ) -> ObjectT:
        with self._doubting(type(current), current.key):
            return await super().patch(
                current,
                patch,
                subresource=subresource,
                if_unchanged=if_unchanged,
                patch_type=patch_type,
            )

    async def delete(self, current: Object) -> None:
        with self._doubting(type(current), current.key):
            await super().delete(current)

    @contextmanager
    def _doubting(self, kind: type[Object], key: Key) -> Iterator[None]:
        try:
            yield
        except (TransportError, ApiError) as error:
            # A 404 or 409 is clear enough, but shows that the cache is behind.
            if isinstance(error, TransportError) or error.code in (404, 409) or error.code >= 500:
                self._doubts[object()] = (kind, key)
            raise


async def in_batches(
    items: Sequence[_T], write: Callable[[_T], Awaitable[object]], *, persist: bool = False
) -> None:
    """Write 1, 2, 4... at a time, so that a refusal which would meet all of them costs one request.

    A batch always runs to its end. The first failure is raised then or, with `persist`, at last.
    """
    failures: list[BaseException] = []
    start, size = 0, 1
    while start < len(items) and (persist or not failures):
        batch = map(write, items[start : start + size])
        outcomes = await asyncio.gather(*batch, return_exceptions=True)
        failures += [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
        start, size = start + size, min(2 * size, _MAX_BATCH)
    if failures:
        raise failures[0]
