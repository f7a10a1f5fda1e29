"""Deletes finished Actions, once they have been there to read for long enough."""

from datetime import timedelta
from functools import partial

from nodesmith.kube.meta import Key, now
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.proposals.difference import is_finished
from nodesmith.optimize.shared import Shared
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import Permission

PERMISSIONS = (Permission(Action.resource, ("list", "watch", "delete")),)


async def run(shared: Shared) -> None:
    controller = Controller("action-pruning", partial(_reconcile, shared))

    def on_action(change: Change[Action]) -> None:
        if change.new and is_finished(change.new):
            controller.on_change(change)

    async with shared.context.cache.watch_all(
        Scope(shared.settings.namespace), {Action: on_action}
    ):
        await controller.run()


async def _reconcile(shared: Shared, key: Key) -> timedelta | None:
    action = shared.context.cache.get(Action, *key)
    if action is None or not is_finished(action):
        return None
    ended = action.status.finished_at or action.metadata.creation_timestamp or now()
    if (left := ended + shared.settings.actions.keep_finished - now()) > timedelta():
        return left
    await shared.context.writer.delete(action)
    return None
