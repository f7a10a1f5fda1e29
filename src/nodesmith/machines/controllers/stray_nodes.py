"""The reconciler of Nodes that have no machine."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from nodesmith.kube.core import Node
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key, now
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.controllers.workshop import Workshop, delay_until
from nodesmith.machines.indexes import MACHINES_BY_NODE
from nodesmith.machines.nodes import is_claimed_elsewhere, own_node
from nodesmith.runtime.context import Context
from nodesmith.runtime.ownership import finalizer_patch


class StrayNodeReconciler:
    def __init__(self, workshop: Workshop, target: Context) -> None:
        self._workshop = workshop
        self._target = target

    def keys(self) -> Iterable[Key]:
        return [node.key for node in self._target.cache.list(Node)]

    async def __call__(self, key: Key) -> timedelta | None:
        cache, settings = self._workshop.control.cache, self._workshop.settings
        node = self._target.cache.get(Node, key.name)
        if node is None or not self._workshop.outage.may_act.value:
            return None
        claimants = cache.lookup(MACHINES_BY_NODE, key.name, settings.namespace)
        if any(own_node(machine, node) for machine in claimants):
            return None
        if claimant := node.metadata.labels.get(names.MACHINE_NAME_LABEL):
            # This raises if it cannot be read, whereas the index just lacks it.
            cache.get(Machine, claimant, settings.namespace)
        patch = finalizer_patch(node, names.NODE_FINALIZER, present=False)
        in_use = any(cache.list(kind, settings.namespace) for kind in (MachineClass, Machine))
        deleted = node.metadata.deletion_timestamp
        if not in_use and is_claimed_elsewhere(node):
            # Its own controller has as long as a drain takes. After that, there is none.
            due = deleted + settings.drain_timeout if deleted else None
            if due is None or now() < due:
                return delay_until(due)
        if deleted is None:
            due = (node.metadata.creation_timestamp or now()) + settings.creation_timeout
            if now() < due:
                return delay_until(due)
            # Until somebody asks for machines, merely being installed changes no node.
            if in_use and names.NOT_MANAGED not in node.metadata.annotations:
                patch.setdefault("metadata", {})["annotations"] = {names.NOT_MANAGED: "1"}
        with suppress(NotFoundError):
            await self._target.writer.patch(node, patch, if_unchanged=True)
        return None
