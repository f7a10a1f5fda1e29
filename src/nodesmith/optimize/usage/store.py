"""The histories of all containers, kept packed, with the newest samples beside them.

numpy loads only once a history is read or packed, so an idle optimizer does without it.
"""

import asyncio
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self

from nodesmith.optimize.api.action import Target
from nodesmith.optimize.usage.kills import OomKill

if TYPE_CHECKING:
    from nodesmith.optimize.usage.history import History

# Loose numbers that a container may have before they are packed.
MAX_LOOSE = 768


class ContainerKey(NamedTuple):
    """Without a UID: a workload that is deleted and made again keeps its history."""

    namespace: str
    kind: str
    name: str
    container: str

    @classmethod
    def of(cls, target: Target, container: str) -> Self:
        return cls(target.namespace, target.kind, target.name, container)


class _Entry:
    __slots__ = ("packed", "samples", "steps")

    def __init__(self, packed: bytes = b"") -> None:
        self.packed = packed
        self.samples = array("d")
        self.steps = array("d")

    def history(self) -> "History":
        from nodesmith.optimize.usage.history import History
        from nodesmith.optimize.usage.packing import unpack

        history = unpack(self.packed) if self.packed else History()
        if self.samples:
            history += History.from_samples(*(self.samples[n::3] for n in range(3)))
        if self.steps:
            history += History.from_throttling(*(self.steps[n::4] for n in range(4)))
        return history

    def copy(self) -> "_Entry":
        copy = _Entry(self.packed)
        copy.samples, copy.steps = self.samples[:], self.steps[:]
        return copy


class UsageStore:
    """Use it on the loop alone, and give a thread a `copy()`."""

    def __init__(self) -> None:
        self._entries: dict[ContainerKey, _Entry] = {}
        self._listeners: list[Callable[[Target], None]] = []
        self._loaded = asyncio.Event()
        # Whether a container's past is in a checkpoint that cannot be read.
        self.is_withheld: Callable[[ContainerKey], bool] = lambda key: False

    @property
    def is_loaded(self) -> bool:
        """Until it is, a missing or short history says nothing."""
        return self._loaded.is_set()

    async def loaded(self) -> None:
        await self._loaded.wait()

    def set_loaded(self) -> None:
        self._loaded.set()

    def __len__(self) -> int:
        return len(self._entries)

    def keys(self) -> list[ContainerKey]:
        return list(self._entries)

    def get(self, target: Target, container: str) -> "History | None":
        """Return None for a history that is unknown, or withheld. Each call unpacks it anew."""
        key = ContainerKey.of(target, container)
        return None if self.is_withheld(key) else self.history(key)

    def history(self, key: ContainerKey) -> "History | None":
        entry = self._entries.get(key)
        return entry.history() if entry else None

    def copy(self) -> "UsageStore":
        """Return the histories as they are now. Nothing is unpacked."""
        copy = UsageStore()
        copy._entries = {key: entry.copy() for key, entry in self._entries.items()}
        copy.is_withheld = self.is_withheld
        if self.is_loaded:
            copy.set_loaded()
        return copy

    @contextmanager
    def on_oom_kill(self, listener: Callable[[Target], None]) -> Iterator[None]:
        """During the block, call `listener` with the workload of each kill that is news."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def put(self, key: ContainerKey, history: "History") -> None:
        """Replace a container's history. An empty one removes it."""
        from nodesmith.optimize.usage.packing import pack

        if history:
            self.put_packed(key, pack(history))
        else:
            self.remove(key)

    def put_packed(self, key: ContainerKey, packed: bytes) -> None:
        self._entries[key] = _Entry(packed)

    def remove(self, key: ContainerKey) -> None:
        self._entries.pop(key, None)

    def add(self, key: ContainerKey, history: "History") -> None:
        known = self.history(key)
        self.put(key, known + history if known else history)

    def record(
        self, key: ContainerKey, samples: Iterable[float] = (), steps: Iterable[float] = ()
    ) -> None:
        """Add rows, one after another, of `History.from_samples` and `History.from_throttling`."""
        if (entry := self._entries.get(key)) is None:
            entry = self._entries[key] = _Entry()
        entry.samples.extend(samples)
        entry.steps.extend(steps)
        if len(entry.samples) + len(entry.steps) >= MAX_LOOSE:
            self.put(key, entry.history())

    def absorb(self, key: ContainerKey, other: "UsageStore") -> None:
        """Move what another store has of a container into this one."""
        entry = other._entries.pop(key)
        if entry.packed:
            self.add(key, entry.history())
        else:
            self.record(key, entry.samples, entry.steps)

    def add_oom_kill(self, target: Target, container: str, kill: OomKill) -> bool:
        """Return whether it was news."""
        from nodesmith.optimize.usage.history import History

        key = ContainerKey.of(target, container)
        known = self.history(key) or History()
        history = known + History.from_oom_kills([kill])
        if history.oom_kills == known.oom_kills:
            return False
        self.put(key, history)
        for listener in self._listeners:
            listener(target)
        return True
