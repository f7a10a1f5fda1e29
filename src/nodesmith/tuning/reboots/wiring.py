"""What is watched, and which change wakes a node's reconciler."""

import asyncio

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.drain import open_drainer
from nodesmith.disruption.ledger import open_ledger
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background, forever
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller, priority_of
from nodesmith.runtime.queue import Priority
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.controllers.policy import Policy
from nodesmith.tuning.kernel.published import pool_held_by
from nodesmith.tuning.openshift import MachineConfig, MachineConfigPool
from nodesmith.tuning.reboots.api import NodeBoot
from nodesmith.tuning.reboots.controller import BootReconciler
from nodesmith.tuning.reboots.verdict import BOOTS_BY_STATE, HALTING, holder_for


async def run(context: Context, policy: Policy) -> None:
    if policy.settings.hosted.enabled:
        await forever()
    cache, is_needed = context.cache, asyncio.Event()
    namespace = policy.settings.namespace

    def check(_: object = None) -> None:
        found = (boots.mirror, configs.mirror, maps.mirror)
        if all(each.synced for each in found) and boots.mirror.served:
            is_published = any(map(pool_held_by, maps.mirror.store.list()))
            if len(boots.mirror.store) or (is_published and not configs.mirror.served):
                is_needed.set()

    def check_permits(change: Change[DisruptionLedger]) -> None:
        # The last NodeBoot may have been deleted in its turn, with the node still cordoned.
        if any(permit.holder == holder_for(namespace) for permit in change.latest.spec.permits):
            is_needed.set()

    # Until some pool has arguments, nodes are not watched.
    scope = Scope(namespace)
    async with (
        cache.watch(MachineConfig) as configs,
        cache.watch(NodeBoot, scope) as boots,
        cache.watch(ConfigMap, scope) as maps,
    ):
        async with (
            cache.watch(ConfigMap, scope, check),
            cache.watch(DisruptionLedger, Scope(name=LEDGER_NAME), check_permits),
            background(*(each.follow_api(check) for each in (configs, boots, maps))),
        ):
            await is_needed.wait()
        await _Wiring(context, policy).run()


class _Wiring:
    _reconciler: BootReconciler

    def __init__(self, context: Context, policy: Policy) -> None:
        self._context = context
        self._policy = policy
        self._namespace = policy.settings.namespace
        # One worker, so that no node takes the permit between a failure and the news of it.
        self._controller = Controller(
            "nodeboot",
            lambda key: self._reconciler.reconcile(key.name),
            keys=self._keys,
            resync=policy.settings.resync_period,
        )

    async def run(self) -> None:
        context, cache = self._context, self._context.cache
        async with (
            open_ledger(context, self._wake) as ledger,
            open_drainer(context, self._wake) as drainer,
            cache.watch_all(Scope(name=LEDGER_NAME), {DisruptionLedger: self._on_ledger}),
            cache.watch_all(
                Scope(),
                {Node: self._on_node, Tuned: self._on_policy, MachineConfigPool: self._on_policy},
            ),
            cache.watch_all(
                Scope(self._namespace),
                {NodeBoot: self._on_boot, ConfigMap: self._on_map, Profile: self._on_profile},
            ),
        ):
            self._reconciler = BootReconciler(context, self._policy, ledger, drainer)
            await self._controller.run()

    def _keys(self) -> list[Key]:
        return [Key(node.name) for node in self._context.cache.list(Node)]

    def _wake(self, name: str, priority: Priority = Priority.URGENT) -> None:
        self._controller.enqueue(Key(name), priority)

    def _on_ledger(self, change: Change[DisruptionLedger]) -> None:
        # A permit may be all that is left of a turn.
        for permit in change.latest.spec.permits:
            if permit.holder == holder_for(self._namespace):
                self._wake(permit.node)

    def _on_node(self, change: Change[Node]) -> None:
        if change.alters(_aspects):
            self._wake(change.latest.name, priority_of(change))

    def _on_policy(self, change: Change[Tuned] | Change[MachineConfigPool]) -> None:
        if change.alters(lambda each: (each.metadata.uid, each.metadata.generation)):
            self._controller.enqueue_all()

    def _on_map(self, change: Change[ConfigMap]) -> None:
        if pool_held_by(change.latest) and change.alters(lambda each: each.data):
            self._controller.enqueue_all()

    def _on_profile(self, change: Change[Profile]) -> None:
        self._wake(change.latest.name, Priority.BULK)

    def _on_boot(self, change: Change[NodeBoot]) -> None:
        self._wake(change.latest.name, priority_of(change))
        halts = any(each.spec.state in HALTING for each in change.versions)
        if not change.initial and halts and change.alters(lambda each: each.spec.state):
            for boot in self._context.cache.lookup(BOOTS_BY_STATE, "Waiting", self._namespace):
                self._wake(boot.name, Priority.BULK)


def _aspects(node: Node) -> object:
    metadata = node.metadata
    identity = metadata.uid, metadata.deletion_timestamp, metadata.labels, metadata.annotations
    return identity, node.spec, node.is_ready
