"""Keeps a node's NodeBoot, and holds the permit and the cordon for as long as it has a turn."""

from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from nodesmith.disruption.cordon import holder_of_cordon, newest, uncordon
from nodesmith.disruption.drain import Drainer, DrainOptions
from nodesmith.disruption.ledger import Ledger
from nodesmith.kube.core import Node
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import controller_reference, now, to_json
from nodesmith.kube.patch import merge_patch
from nodesmith.runtime.context import Context
from nodesmith.tuning.controllers.policy import Policy
from nodesmith.tuning.defaults import Management
from nodesmith.tuning.openshift import MachineConfig
from nodesmith.tuning.reboots import rights, steps
from nodesmith.tuning.reboots.api import NodeBoot, NodeBootSpec
from nodesmith.tuning.reboots.situation import Situation, situation_of
from nodesmith.tuning.reboots.verdict import holder_for

_REASON = "reboot for kernel arguments"
_TROUBLE = ("Unsupported", "Refused", "Postponed", "Stuck", "Failed")
_SOONEST = timedelta(seconds=1)


class BootReconciler:
    """A grant stands only while the node is cordoned, and a cordon only under the permit."""

    def __init__(self, context: Context, policy: Policy, ledger: Ledger, drainer: Drainer) -> None:
        self._context = context
        self._policy = policy
        self._ledger = ledger
        self._drainer = drainer
        self._rights = rights.Rights(context.client)
        self._namespace = policy.settings.namespace
        self._holder = holder_for(self._namespace)

    async def reconcile(self, name: str) -> timedelta | None:
        cache, policy = self._context.cache, self._policy
        node, boot = cache.get(Node, name), cache.get(NodeBoot, name, self._namespace)
        if boot and (node is None or _is_stale(boot, node) or cache.serves(MachineConfig)):
            await self._context.writer.delete(boot)
        elif node:
            boot = boot and await self._outlast_pause(boot)
            revision = policy.revision
            if revision.management is Management.MANAGED:
                revision = policy.staging.proven(node, revision)
            situation = situation_of(cache, node, revision, policy.settings, now())
            if boot:
                return await self._advance(situation)
            if situation.arguments and cache.serves(NodeBoot):
                await self._create(situation)
                return None
        await self._give_back(name, node)
        return None

    async def _outlast_pause(self, boot: NodeBoot) -> NodeBoot:
        if (turn := boot.spec.turn) is None:
            return boot
        settings = self._policy.settings.reboots
        allowed = settings.drain_timeout if turn.phase == "Draining" else settings.reboot_timeout
        until = self._context.brake.extended(turn.until, allowed)
        return await self._write(boot, replace(boot.spec, turn=replace(turn, until=until)))

    async def _advance(self, situation: Situation) -> timedelta | None:
        node, boot, spec = situation.node, situation.boot, steps.next_step(situation)
        if spec.turn and not boot.spec.turn and not await self._rights.may_drain():
            spec = steps.waiting(replace(spec, turns=boot.spec.turns), rights.LACKING)
            await self._write(boot, spec)
            await self._give_back(node.name, node)
            return rights.RECHECK
        if spec.turn:
            why_not = await self._ledger.acquire(node, self._holder, _REASON)
            if why_not and not boot.has_begun_reboot:
                await self._write(
                    boot, steps.waiting(replace(spec, turns=boot.spec.turns), why_not)
                )
                await self._reopen(node)
                return None
        boot = await self._write(boot, spec)
        again_in = None
        if (turn := spec.turn) and turn.phase == "Draining":
            drain = await self._drainer.step(node, self._holder, DrainOptions(deadline=turn.until))
            spec, again_in = steps.after_drain(situation, spec, turn, drain), drain.again_in
            await self._write(boot, spec)
        # Its NodeBoot may have been deleted, and made anew, while it was down for a reboot.
        may_be_out = spec.state == "Unknown" and situation.is_covered and not node.is_ready
        if not (spec.turn or may_be_out):
            await self._give_back(node.name, node)
        due = steps.due_at(spec)
        return again_in or (max(due - now(), _SOONEST) if due and due > situation.at else None)

    async def _create(self, situation: Situation) -> None:
        node = situation.node
        owner = to_json(controller_reference(node, blocking=False))
        metadata = {"name": node.name, "namespace": self._namespace, "ownerReferences": [owner]}
        body = {"metadata": metadata, "spec": to_json(steps.next_step(situation))}
        await self._context.writer.create(NodeBoot, body)

    async def _write(self, boot: NodeBoot, spec: NodeBootSpec) -> NodeBoot:
        patch = merge_patch(to_json(boot.spec), to_json(spec))
        # Compare-and-swap: the agent may have begun its reboot since this was decided.
        written = await self._context.writer.patch(
            boot, {"spec": patch} if patch else {}, if_unchanged=True
        )
        if spec.state in _TROUBLE and spec.state != boot.spec.state:
            self._context.events.warning(boot, f"Reboot{spec.state}", spec.message)
        return written

    async def _give_back(self, name: str, node: Node | None) -> None:
        if node:
            await self._reopen(node)
        await self._ledger.release(name, self._holder)

    async def _reopen(self, node: Node) -> None:
        self._drainer.forget(node.name)
        if holder_of_cordon(newest(self._context, node)) == self._holder:
            with suppress(NotFoundError):
                await uncordon(self._context, node, self._holder)


def _is_stale(boot: NodeBoot, node: Node) -> bool:
    """Whether it is left over from an earlier Node of this name."""
    return any(each.uid != node.metadata.uid for each in boot.metadata.owner_references)
