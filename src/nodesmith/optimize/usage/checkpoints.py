"""Reading and writing the UsageCheckpoints of a namespace."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.decoding import Unreadable
from nodesmith.kube.errors import (
    AlreadyExistsError,
    ConflictError,
    NotFoundError,
    UnknownStateError,
)
from nodesmith.kube.meta import Key, now
from nodesmith.kube.scope import Scope
from nodesmith.optimize.api.history import UsageCheckpoint
from nodesmith.optimize.usage import metrics, shards
from nodesmith.optimize.usage.shards import Packed
from nodesmith.optimize.usage.store import UsageStore
from nodesmith.runtime.turns import turns

MAX_BYTES = 512 * 1024
WRITE_GAP = 0.5
_PAGE_SIZE = 8


@dataclass(frozen=True, slots=True)
class Saved:
    """What is known of a checkpoint without holding its data."""

    resource_version: str = ""
    saved_at: datetime | None = None
    imported_until: datetime | None = None
    digest: bytes = b""
    # Why it cannot be read.
    problem: str = ""
    uid: str = ""


class Checkpoints:
    """`load` fills the store. After that, `save` is for the one process that leads."""

    def __init__(self, client: Client, namespace: str, store: UsageStore) -> None:
        self.store = store
        self.saved: dict[str, Saved] = {}
        # Prometheus' samples up to this time are in the store.
        self.imported_until: datetime | None = None
        self.namespace = namespace
        # Whether writes are spaced out.
        self.is_paced = True
        self._client = client

    @property
    def problems(self) -> Mapping[str, str]:
        """Say, by name, what is wrong with each checkpoint whose histories are withheld."""
        return {
            shards.name_of(shard): saved.problem
            for shard, saved in self.saved.items()
            if saved.problem
        }

    async def load(self) -> None:
        saved: dict[str, Saved] = {}
        content: dict[str, Packed] = {}
        async for page in self._client.pages(UsageCheckpoint, Scope(self.namespace), _PAGE_SIZE):
            for item in page.items:
                if (shard := shards.shard_named(item.key.name)) is not None:
                    saved[shard], content[shard] = await turns().in_thread(partial(_read, item))
        self.saved = saved
        for shard, histories in content.items():
            self._restore(shard, histories)
            await asyncio.sleep(0)
        self._withhold()
        ends = [each.imported_until for each in saved.values() if not each.problem]
        self.imported_until = min(filter(None, ends)) if ends and all(ends) else None

    async def look_again(self, shard: str) -> None:
        """Read a checkpoint that was unreadable, or that somebody else has changed."""
        item: UsageCheckpoint | Unreadable | None = None
        scope = Scope(self.namespace, shards.name_of(shard))
        async for page in self._client.pages(UsageCheckpoint, scope):
            item = next(iter(page.items), item)
        was_unreadable = self.saved.get(shard, Saved()).problem
        if item is None:
            self.saved.pop(shard, None)
        else:
            self.saved[shard], histories = await asyncio.to_thread(_read, item)
            if was_unreadable:
                self._restore(shard, histories)
        self._withhold()

    async def save(self, shard: str, histories: Packed, imported_until: datetime | None) -> None:
        """Make the API hold these, which are all the shard's histories."""
        if self.saved.get(shard, Saved()).problem:
            raise UnknownStateError(f"{shards.name_of(shard)} cannot be read, so it is left alone")
        parts = shards.split(shard, histories, MAX_BYTES) if histories else {}
        if len(parts) > 1 and not self.saved:
            # Until it is deleted, this tells the next process that the import is not all saved.
            await self._write(shard, {}, None)
        for part, content in parts.items():
            await self._write(part, content, imported_until)
        if shard not in parts and shard in self.saved:
            await self._write(shard, {}, None)

    async def _write(self, shard: str, histories: Packed, imported_until: datetime | None) -> None:
        data, known = shards.encode(histories), self.saved.get(shard)
        content = (_digest(data), imported_until)
        if histories and known and (known.digest, known.imported_until) == content:
            return
        key = Key(shards.name_of(shard), self.namespace)
        spec = {
            "format": shards.FORMAT,
            "savedAt": now(),
            "importedUntil": imported_until,
            "containers": len(histories),
            "data": data,
        }
        try:
            if known is None:
                body = {"metadata": key._asdict(), "spec": spec}
                self.saved[shard] = _summary(await self._client.create(UsageCheckpoint, body))
            elif histories:
                patch = {"metadata": {"resourceVersion": known.resource_version}, "spec": spec}
                self.saved[shard] = _summary(await self._client.patch(UsageCheckpoint, key, patch))
            else:
                with suppress(NotFoundError):
                    version = known.resource_version
                    await self._client.delete(UsageCheckpoint, key, resource_version=version)
                del self.saved[shard]
        except (AlreadyExistsError, ConflictError, NotFoundError):
            await self.look_again(shard)
            raise
        finally:
            await asyncio.sleep(WRITE_GAP if self.is_paced else 0)
        metrics.CHECKPOINT_WRITES.labels("ok").inc()

    def _restore(self, shard: str, histories: Packed) -> None:
        for key, packed in histories.items():
            if shards.shard_of(key, self.saved) == shard:
                self.store.put_packed(key, packed)

    def _withhold(self) -> None:
        known = frozenset(self.saved)
        unreadable = {shard for shard, saved in self.saved.items() if saved.problem}
        self.store.is_withheld = lambda key: (
            bool(unreadable) and shards.shard_of(key, known) in unreadable
        )
        metrics.UNREADABLE_CHECKPOINTS.set(len(unreadable))


async def read_checkpoints(client: Client, namespace: str) -> tuple[UsageStore, list[str]]:
    """Return the saved histories, and a warning for each checkpoint that cannot be read."""
    checkpoints = Checkpoints(client, namespace, UsageStore())
    await checkpoints.load()
    checkpoints.store.set_loaded()
    warnings = [f"UsageCheckpoint {name}: {why}" for name, why in checkpoints.problems.items()]
    return checkpoints.store, warnings


def _read(item: UsageCheckpoint | Unreadable) -> tuple[Saved, Packed]:
    if isinstance(item, Unreadable):
        return Saved(problem=item.problem), {}
    try:
        return _summary(item), shards.decode(item.spec)
    except InputError as error:
        return Saved(problem=str(error), uid=item.metadata.uid), {}


def _summary(checkpoint: UsageCheckpoint) -> Saved:
    spec = checkpoint.spec
    return Saved(
        checkpoint.resource_version, spec.saved_at, spec.imported_until, _digest(spec.data)
    )


def _digest(data: str) -> bytes:
    return hashlib.sha256(data.encode()).digest()
