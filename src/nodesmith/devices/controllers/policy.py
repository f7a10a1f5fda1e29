"""Tells the authors of policies and DeviceAttributes what is wrong, so that no agent has to."""

from datetime import timedelta
from functools import partial

from nodesmith.devices.api.policy import DeviceAttributes, SriovResourcePolicy
from nodesmith.devices.settings import DevicesSettings
from nodesmith.devices.validation import validity
from nodesmith.kube.core import Event
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import EVERYTHING
from nodesmith.kube.tasks import race
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller, priority_of
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.status import status_of

_Subject = SriovResourcePolicy | DeviceAttributes
_KINDS = (SriovResourcePolicy, DeviceAttributes)

# In every namespace, to tell the author of a misplaced one why nothing happens.
PERMISSIONS = (
    *(Permission(kind.resource, ("list", "watch"), everywhere=True) for kind in _KINDS),
    *(Permission(kind.resource, ("patch",), "status", everywhere=True) for kind in _KINDS),
    Permission(Event.resource, ("get", "create", "patch"), everywhere=True),
)

# A policy is often applied just before the DeviceAttributes that it selects.
PATIENCE = timedelta(seconds=1)


async def run(context: Context, settings: DevicesSettings) -> None:
    def controller(kind: type[_Subject]) -> Controller:
        return Controller(
            kind.resource.kind.lower(),
            partial(_reconcile, context, settings.namespace, kind),
            keys=lambda: [each.key for each in context.cache.list(kind)],
        )

    policies, sources = controller(SriovResourcePolicy), controller(DeviceAttributes)

    def on_policy(change: Change[SriovResourcePolicy]) -> None:
        policies.enqueue(change.latest.key, priority_of(change), after=PATIENCE)

    def on_source(change: Change[DeviceAttributes]) -> None:
        sources.on_change(change)
        if change.alters(lambda source: (source.spec, source.metadata.labels)):
            policies.enqueue_all(after=PATIENCE)

    async with context.cache.watch_all(
        EVERYTHING, {SriovResourcePolicy: on_policy, DeviceAttributes: on_source}
    ):
        await race(policies.run(), sources.run())


async def _reconcile(context: Context, namespace: str, kind: type[_Subject], key: Key) -> None:
    if context.cache.get(kind, *key) is None:
        return
    # dra-driver-sriov's CRDs have no status, and may be swapped for ours at any time.
    has_status = await Discovery(context.client).serves_status(kind.resource)
    if (subject := context.cache.get(kind, *key)) is None:
        return
    valid = validity(subject, context.cache, namespace)
    if has_status:
        async with status_of(context, subject) as status:
            status.set(valid, warn=bool(valid.message))
    elif valid.message:
        await context.events.warning_once(subject, valid.reason, valid.message)
