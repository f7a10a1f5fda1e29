"""Keeps the node's NodeDevices: its inventory, its conditions and its request for a drain."""

import time
from datetime import timedelta

from nodesmith.devices.agent.node import Local
from nodesmith.devices.agent.publisher import PUBLISHED
from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.slices import owner_of
from nodesmith.devices.summary import summarised
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Key, ObjectMeta, to_json
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import race
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import READ, Permission
from nodesmith.runtime.status import status_of

PERMISSIONS = (
    Permission(Node.resource, READ),
    Permission(NodeDevices.resource, ("list", "watch", "create")),
    Permission(NodeDevices.resource, ("patch",), subresource="status"),
)

# Changes that come together are written together.
DEBOUNCE = timedelta(milliseconds=200)
# Seconds for which a new agent gives the benefit of the doubt to what the last one wrote.
START_UP = 10.0


async def run(local: Local) -> None:
    await _Keeper(local).run()


class _Keeper:
    def __init__(self, local: Local) -> None:
        self._local = local
        self._key = Key(local.options.node_name, local.options.namespace)
        self._controller = Controller("inventory", self._reconcile, keys=lambda: [self._key])
        self._starting_until = 0.0

    async def run(self) -> None:
        local, (name, namespace) = self._local, self._key
        cache = local.context.cache
        async with (
            cache.watch_all(Scope(name=name), {Node: self._on_node}),
            cache.watch(NodeDevices, Scope(namespace, name), lambda _: self._wake()) as own,
        ):
            await own.synced()
            if cache.get(NodeDevices, *self._key):
                self._starting_until = time.monotonic() + START_UP
            await race(
                self._controller.run(),
                own.follow_api(self._wake),
                local.inventory.on_change(self._wake),
                local.offered.on_change(self._wake, lambda devices: devices and len(devices)),
                local.conditions.on_change(self._wake),
                local.drain_request.on_change(self._wake),
            )

    def _wake(self) -> None:
        self._controller.enqueue(self._key, after=DEBOUNCE)

    def _on_node(self, change: Change[Node]) -> None:
        if change.alters(lambda node: node.metadata.uid):
            self._wake()

    async def _reconcile(self, key: Key) -> timedelta | None:
        local, context = self._local, self._local.context
        node = context.cache.get(Node, key.name)
        if node is None or not context.cache.serves(NodeDevices):
            return None
        # That of an earlier Node of this name is the garbage collector's to delete.
        current = context.cache.get(NodeDevices, *key) or await self._create(node)
        left = self._starting_until - time.monotonic()
        stored = current.status.conditions
        async with status_of(context, current, owns=[each.type for each in stored]) as status:
            if local.inventory.value is not None:
                status.update(functions=local.inventory.value)
            if local.offered.value is not None:
                status.update(published=len(local.offered.value))
            if local.drain_request.value or left <= 0:
                status.update(drain_request=local.drain_request.value)
            for each in summarised(
                local.conditions.value, stored, [PUBLISHED], is_starting=left > 0
            ):
                status.set(each)
        return timedelta(seconds=left) if left > 0 else None

    async def _create(self, node: Node) -> NodeDevices:
        metadata = ObjectMeta(
            name=node.name, namespace=self._key.namespace, owner_references=(owner_of(node),)
        )
        return await self._local.context.writer.create(
            NodeDevices, to_json(NodeDevices(metadata=metadata))
        )
