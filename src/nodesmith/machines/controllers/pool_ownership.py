"""How a deployment holds its sets, and a set its machines: adoption, release and deletion."""

from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Json, ObjectT, to_json
from nodesmith.kube.scope import Scope
from nodesmith.kube.view import Index
from nodesmith.machines import names
from nodesmith.machines.api import MachineDeployment, MachineSet
from nodesmith.machines.controllers.pool_context import PoolContext
from nodesmith.machines.controllers.pool_writer import in_batches
from nodesmith.machines.indexes import controller_uid
from nodesmith.runtime.ownership import adoption_patch

# Kubernetes' own, from `kubectl delete --cascade=orphan`.
_ORPHAN_FINALIZER = "orphan"


async def claim(
    context: PoolContext, owner: MachineSet | MachineDeployment, by_owner: Index[ObjectT]
) -> None:
    """Adopt the orphans that the selector matches, and release what it no longer does."""
    uid, namespace, selector = owner.metadata.uid, owner.metadata.namespace, owner.spec.selector
    changes: list[tuple[ObjectT, Json]] = [
        (orphan, adoption_patch(orphan, owner))
        for orphan in context.cache.lookup(by_owner, "", namespace)
        if not orphan.metadata.deletion_timestamp and selector.matches(orphan.metadata.labels)
    ]
    for held in context.cache.lookup(by_owner, uid, namespace):
        if not held.metadata.deletion_timestamp and not selector.matches(held.metadata.labels):
            others = [to_json(ref) for ref in held.metadata.owner_references if ref.uid != uid]
            changes.append((held, {"ownerReferences": others}))
    if not changes:
        return
    # The garbage collector would delete whatever an owner that is gone had adopted.
    live = await context.client.find(type(owner), *owner.key)
    if live is None or live.metadata.uid != uid or live.metadata.deletion_timestamp:
        raise UnknownStateError(f"{owner.resource.kind} {owner.key} has been deleted")
    await in_batches(
        changes,
        lambda change: context.writer.patch(change[0], {"metadata": change[1]}, if_unchanged=True),
    )


async def dismantle(
    context: PoolContext, owner: MachineSet | MachineDeployment, by_owner: Index[ObjectT]
) -> bool:
    """Delete what a deleted owner holds, and say whether the owner has been let go."""
    uid, namespace = owner.metadata.uid, owner.metadata.namespace
    if names.FINALIZER not in owner.metadata.finalizers:
        return True
    if _ORPHAN_FINALIZER not in owner.metadata.finalizers:
        cached = context.cache.lookup(by_owner, uid, namespace)
        is_waiting = bool(cached) and all(held.metadata.deletion_timestamp for held in cached)
        if is_waiting or not context.may_act.value:
            return False
        # The cache may not show yet that they were orphaned, or that there is one more.
        listed = await context.client.list(by_owner.kind, Scope(namespace))
        if dependents := [found for found in listed if controller_uid(found) == uid]:
            await in_batches(dependents, context.writer.delete, persist=True)
            return False
    await context.writer.set_finalizer(owner, names.FINALIZER, present=False)
    return True
