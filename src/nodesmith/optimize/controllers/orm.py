"""Tells the author of an OperatorResourceMapping what it maps, or why it cannot."""

from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from nodesmith.errors import InputError
from nodesmith.kube.meta import Key, Object, now, to_json
from nodesmith.kube.mirror import Change
from nodesmith.kube.patch import merge_patch
from nodesmith.kube.scope import EVERYTHING
from nodesmith.optimize.api.orm import OperatorResourceMapping
from nodesmith.optimize.kinds import DaemonSet, Deployment, StatefulSet
from nodesmith.optimize.orm.mappings import owner_of
from nodesmith.optimize.orm.owners import read_owner
from nodesmith.optimize.orm.report import mapping_status, owner_failure
from nodesmith.optimize.orm.routing import BY_NAMESPACE
from nodesmith.optimize.shared import Shared
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import Permission
from nodesmith.runtime.queue import Priority

PERMISSIONS = (Permission(OperatorResourceMapping.resource, ("patch",), "status", everywhere=True),)

_BURST = timedelta(seconds=1)
# Owners are not watched, and neither are the operator's rights on them.
_RETRY = timedelta(minutes=1)


async def run(shared: Shared) -> None:
    cache = shared.context.cache
    controller = Controller(
        "operatorresourcemapping",
        partial(_reconcile, shared.context),
        keys=lambda: [each.key for each in cache.list(OperatorResourceMapping)],
    )

    def on_workload(change: Change[Object]) -> None:
        if not change.initial and change.alters(
            lambda it: (it.metadata.generation, it.metadata.labels)
        ):
            for mapping in cache.lookup(BY_NAMESPACE, change.latest.metadata.namespace):
                controller.enqueue(mapping.key, Priority.BULK, after=_BURST)

    async with (
        cache.watch_all(EVERYTHING, {OperatorResourceMapping: controller.on_change}),
        cache.watch_all(
            EVERYTHING, dict.fromkeys((Deployment, StatefulSet, DaemonSet), on_workload)
        ),
    ):
        await controller.run()


async def _reconcile(context: Context, key: Key) -> timedelta | None:
    mapping = context.cache.get(OperatorResourceMapping, *key)
    if mapping is None or mapping.spec is None:
        return None
    spec, old = mapping.spec, mapping.status
    try:
        owner = await read_owner(context.client, owner_of(spec, key.namespace), key.namespace)
        status = mapping_status(context.cache, spec.mappings, owner)
    except InputError as error:
        status = owner_failure(str(error))
    since = old.last_transition_time if old.state == status.state else now()
    status = replace(status, last_transition_time=since)
    if patch := merge_patch(to_json(old), to_json(status)):
        await context.writer.patch(
            mapping, {"status": patch}, subresource="status", if_unchanged=True
        )
    return _RETRY if status.reason == "OwnerError" else None
