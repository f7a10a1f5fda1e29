"""Deciding in a thread, on a copy of the cluster that does not change meanwhile."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import TypeVar

from nodesmith.kube.meta import Object
from nodesmith.kube.snapshot import Snapshot
from nodesmith.kube.view import View
from nodesmith.optimize import kinds
from nodesmith.optimize.pools import kinds as pool_kinds
from nodesmith.optimize.pools.fence import unfenced

_T = TypeVar("_T")
_KINDS = (*kinds.WATCHED, *pool_kinds.WATCHED)


class _Still(Snapshot):
    def __init__(
        self, objects: list[list[Object]], unreadable: Mapping[type[Object], Collection[str]]
    ) -> None:
        # A fence is the result of a plan, and must not shape the next.
        every = chain.from_iterable(objects)
        super().__init__(unfenced(it) if isinstance(it, kinds.Node) else it for it in every)
        self._unreadable = unreadable

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        return self._unreadable.get(kind, ())


async def off_loop(view: View, decide: Callable[[View], _T]) -> _T:
    """Objects are frozen, so the loop only copies lists."""
    objects = [list(view.list(kind)) for kind in _KINDS]
    unreadable = {kind: view.unreadable(kind) for kind in _KINDS}
    return await asyncio.to_thread(lambda: decide(_Still(objects, unreadable)))
