"""Deciding in a thread, on a copy of the cluster that does not change meanwhile."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from nodesmith.kube.meta import Object, ObjectT
from nodesmith.kube.snapshot import Snapshot
from nodesmith.kube.view import View
from nodesmith.optimize import kinds
from nodesmith.optimize.pools import kinds as pool_kinds
from nodesmith.optimize.pools.fence import unfenced
from nodesmith.runtime.interpreter import without_collections
from nodesmith.runtime.turns import turns

_T = TypeVar("_T")
_KINDS = (*kinds.WATCHED, *pool_kinds.WATCHED)


class _Still(Snapshot):
    def __init__(
        self,
        objects: Mapping[type[Object], Collection[Any]],
        unreadable: Mapping[type[Object], Collection[str]],
    ) -> None:
        super().__init__(chain.from_iterable(objects.values()))
        self._objects = objects
        self._unreadable = unreadable

    def list(self, kind: type[ObjectT], namespace: str = "") -> Collection[ObjectT]:
        """A plan only lists pods, and need not wait until they are stored by name."""
        is_whole = kind in self._objects and not namespace
        return self._objects[kind] if is_whole else super().list(kind, namespace)

    def unreadable(self, kind: type[Object], namespace: str = "") -> Collection[str]:
        return self._unreadable.get(kind, ())


async def off_loop(view: View, decide: Callable[[View], _T]) -> _T:
    """A fence is the result of a plan, and must not shape the next, so the copy has none."""
    nodes = list(map(unfenced, view.list(kinds.Node)))
    with without_collections():
        return await _in_thread(view, decide, {kinds.Node: nodes})


async def misfit_now(view: View, pod: kinds.Pod, node: str, *, beside_itself: bool = False) -> str:
    """Say what keeps the pod off the node, a fence included."""
    from nodesmith.optimize.scheduling.questions import misfit, relevant_pods

    ask = partial(misfit, pod=pod, node=node, beside_itself=beside_itself)
    return await _in_thread(view, ask, {kinds.Pod: relevant_pods(view, pod, node)})


async def _in_thread(
    view: View, decide: Callable[[View], _T], instead: Mapping[type[Object], Collection[Object]]
) -> _T:
    """Objects are frozen, so the loop only copies lists."""
    objects = {kind: list(instead[kind] if kind in instead else view.list(kind)) for kind in _KINDS}
    unreadable = {kind: view.unreadable(kind) for kind in _KINDS}
    return await turns().in_thread(lambda: decide(_Still(objects, unreadable)))
