"""Lowers the quotas that were raised for an Action that is gone, as when its finalizer was cut."""

from functools import partial

from nodesmith.kube.informer import Informer
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.optimize.actions import quota
from nodesmith.optimize.actions.phases import ACTIVE, active_actions
from nodesmith.optimize.actions.quota_rules import LIFTED_LABEL, ResourceQuota, restore_patch
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.shared import Shared
from nodesmith.runtime.controller import Controller

PERMISSIONS = quota.PERMISSIONS

_LIFTED = Scope(label_selector=LIFTED_LABEL)


async def run(shared: Shared) -> None:
    cache = shared.context.cache
    async with cache.watch(ResourceQuota, _LIFTED) as lifted:
        await lifted.synced()
        reconcile = partial(_reconcile, shared, lifted)
        controller = Controller("quota-lifts", reconcile, keys=lifted.mirror.store.keys)

        def on_action(change: Change[Action]) -> None:
            if change.old and change.old.status.phase in ACTIVE:
                controller.enqueue_all()

        async with (
            cache.watch(ResourceQuota, _LIFTED, controller.on_change),
            cache.watch_all(Scope(shared.settings.namespace), {Action: on_action}),
        ):
            await controller.run()


async def _reconcile(shared: Shared, lifted: Informer[ResourceQuota], key: Key) -> None:
    if raised := lifted.mirror.store.get(key):
        actions = active_actions(shared.context.cache, shared.settings.namespace)
        holders = {action.metadata.uid for action in actions}
        patch = restore_patch(raised, lambda uid: uid not in holders)
        await shared.context.writer.patch(raised, patch, if_unchanged=True)
