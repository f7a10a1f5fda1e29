"""Keeps the RemoveNode and AddNode actions in step with the plan."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from nodesmith.kube.backoff import jittered
from nodesmith.kube.informer import Handler
from nodesmith.kube.meta import Key, Object, now
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import EVERYTHING, Scope
from nodesmith.kube.view import View
from nodesmith.optimize.actions.phases import ACTIONS_BY_TYPE
from nodesmith.optimize.api.action import Action, ActionSpec, ActionType, Phase
from nodesmith.optimize.controllers import proposing
from nodesmith.optimize.kinds import PODS_BY_NODE, Node, Pod
from nodesmith.optimize.pools import kinds as pool_kinds
from nodesmith.optimize.proposals.difference import is_finished, is_under_way
from nodesmith.optimize.shared import Shared
from nodesmith.optimize.still import off_loop
from nodesmith.runtime.controller import Controller

PERMISSIONS = proposing.PERMISSIONS

# After a plan, so many times its CPU time passes before the next.
REST_PER_SECOND = 200
_FREE_SECONDS = 0.1
_SETTLING = timedelta(milliseconds=500)
# Pods come in bursts, and the scheduler may yet find room.
_PENDING_FOR = timedelta(seconds=5)
_CHECKPOINT_SECONDS = 10
_REMOVE, _ADD = Key("RemoveNode"), Key("AddNode")


async def run(shared: Shared) -> None:
    controller = Controller("consolidation", _Proposer(shared), workers=2)

    def look_again() -> None:
        for key in (_REMOVE, _ADD):
            controller.enqueue(key, after=_SETTLING)

    def on_change_of(aspects: Callable[[Any], object]) -> Handler[Any]:
        return lambda change: look_again() if change.alters(aspects) else None

    def on_pod(change: Change[Pod]) -> None:
        if any(pod.is_unschedulable for pod in change.versions):
            controller.enqueue(_ADD, after=_PENDING_FOR)

    def on_action(change: Change[Action]) -> None:
        if change.alters(is_finished) and (change.old or change.initial):
            look_again()

    cache = shared.context.cache
    on_group = on_change_of(lambda group: (group.spec, group.metadata.annotations))
    handlers: dict[type[Object], Handler[Any]] = {
        Pod: on_pod,
        Node: on_change_of(lambda it: (it.metadata.uid, it.spec.unschedulable, it.is_down)),
        **{kind: on_group for api in pool_kinds.APIS for kind in api.groups},
    }
    async with (
        cache.watch_all(EVERYTHING, handlers, replay=False),
        cache.watch_all(Scope(shared.settings.namespace), {Action: on_action}),
    ):
        look_again()
        await controller.run()


class _Proposer:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._rests_until = {_REMOVE: 0.0, _ADD: 0.0}

    async def __call__(self, key: Key) -> timedelta | None:
        shared, settings = self._shared, self._shared.settings.consolidation
        kind: ActionType = "RemoveNode" if key == _REMOVE else "AddNode"
        interval = timedelta(seconds=jittered(settings.interval.total_seconds()))
        if settings.mode == "Disabled":
            return await proposing.sync_actions(shared, [kind], ())
        if (rest := self._rests_until[key] - time.monotonic()) > 0:
            return timedelta(seconds=rest)
        if key == _ADD:
            wanted = await self._additions()
        elif pause := self._pause(interval):
            return pause
        else:
            wanted = await self._removals()
        return min(interval, await proposing.sync_actions(shared, [kind], wanted) or interval)

    def _pause(self, interval: timedelta) -> timedelta:
        """Nothing is planned while nodes come or go, nor in the cool-down after that."""
        cache, settings = self._shared.context.cache, self._shared.settings
        pause = timedelta()
        for kind in (_REMOVE, _ADD):
            for action in cache.lookup(ACTIONS_BY_TYPE, kind.name, settings.namespace):
                if is_under_way(action):
                    return interval
                if action.status.phase == Phase.SUCCEEDED and (end := action.status.finished_at):
                    pause = max(pause, end + settings.consolidation.cool_down - now())
        return pause

    async def _removals(self) -> list[ActionSpec]:
        if len(self._shared.context.cache.list(Node)) < 2:
            return []
        # A plan needs no history, but beside the thread that reads it the loop would starve.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECKPOINT_SECONDS):
                await self._shared.usage.loaded()
        return await self._decide(_REMOVE)

    async def _additions(self) -> list[ActionSpec]:
        unplaced = self._shared.context.cache.lookup(PODS_BY_NODE, "")
        return await self._decide(_ADD) if any(pod.is_unschedulable for pod in unplaced) else []

    async def _decide(self, key: Key) -> list[ActionSpec]:
        settings = self._shared.settings

        def decide(view: View) -> list[ActionSpec]:
            from nodesmith.optimize.proposals.nodes import additions, removals

            started = time.thread_time()
            try:
                return additions(view, settings) if key == _ADD else removals(view, settings, now())
            finally:
                # Pods that wait for a node cannot wait as long as a saving can.
                factor = REST_PER_SECOND / 10 if key == _ADD else REST_PER_SECOND
                cost = time.thread_time() - started - _FREE_SECONDS
                self._rests_until[key] = time.monotonic() + cost * factor

        return await off_loop(self._shared.context.cache, decide)
