"""The permits that every voluntary disruption asks for first."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import structlog

from nodesmith.disruption import permits as rules
from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger, Permit
from nodesmith.disruption.jobs import finish_all
from nodesmith.disruption.ledger_store import LedgerStore
from nodesmith.disruption.permits import Request, Standing
from nodesmith.errors import NodesmithError
from nodesmith.kube.backoff import Backoff, jittered
from nodesmith.kube.core import Node
from nodesmith.kube.errors import NotFoundError, UnknownStateError
from nodesmith.kube.meta import now
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.runtime.context import Context

log = structlog.get_logger()

RETRY = Backoff(first=0.2, ceiling=30.0)


class Ledger:
    """Make one with `open_ledger`. Where the API cannot be read or written, methods raise."""

    def __init__(self, context: Context, store: LedgerStore, wake: Callable[[str], None]) -> None:
        self._context = context
        self._store = store
        self._wake = wake
        # What each node and holder was last told, so that it can be woken when that is outdated.
        self._told: dict[tuple[str, str], tuple[Request, str]] = {}
        # Thousands may wait, so all are examined only when the standing has changed.
        self._examined: Standing | None = None
        self._newly_told: set[tuple[str, str]] = set()
        self._changed = asyncio.Event()

    async def acquire(
        self,
        node: Node,
        holder: str,
        reason: str,
        *,
        self_limited: bool = False,
        take_over: bool = False,
    ) -> str:
        """Return "" once `holder` has the node's permit, or else why not. Ask before every step.

        A `self_limited` holder keeps a limit of its own, and does not wait for other nodes.
        With `take_over`, it takes this node's permit from whoever has it.
        """
        request = Request(
            node=node.name,
            node_uid=node.metadata.uid,
            holder=holder,
            reason=reason,
            self_limited=self_limited,
            take_over=take_over,
        )
        namesake: Permit | None = None

        def ask(standing: Standing) -> tuple[Standing, str]:
            nonlocal namesake
            held = standing.permits.get(node.name)
            namesake = held if held and held.node_uid != request.node_uid else None
            return rules.grant(standing, request, now())

        why_not = await self._store.edit(ask)
        if namesake and await self._end_if_gone(namesake):
            why_not = await self._store.edit(ask)
        self._told[node.name, holder] = request, why_not
        self._newly_told.add((node.name, holder))
        self._changed.set()
        return why_not

    async def release(self, node_name: str, holder: str) -> None:
        """End the holder's permit, or its wait for one."""
        self._told.pop((node_name, holder), None)
        await self._store.edit(lambda standing: (rules.end(standing, node_name, holder=holder), ""))

    async def hand_over(self, node_name: str, from_holder: str, to_holder: str, reason: str) -> str:
        """Pass a permit on with no gap. Return "" once `to_holder` has it, or else why not."""
        self._told.pop((node_name, from_holder), None)
        return await self._store.edit(
            lambda standing: rules.hand_over(standing, node_name, from_holder, to_holder, reason)
        )

    def permits(self) -> tuple[Permit, ...]:
        """Return the permits, oldest first. Before the cache has synced, that is unknown."""
        return tuple(self._store.standing().permits.values())

    def on_change(self, change: object = None) -> None:
        self._changed.set()

    def on_node(self, change: Change[Node]) -> None:
        if change.old and change.alters(lambda node: node.metadata.uid):
            self._changed.set()

    async def keep(self) -> None:
        """Wake those whose answer is outdated and end gone nodes' permits, until cancelled."""
        failures = 0
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                with suppress(UnknownStateError):  # A cache that syncs counts as a change.
                    self._wake_outdated()
                    await self._sweep()
                failures = 0
            except NodesmithError as error:
                failures += 1
                log.warning("permits of deleted nodes not checked", error=str(error))
                # Not `wait_for`, which in Python 3.11 can swallow a cancellation.
                with suppress(TimeoutError):
                    async with asyncio.timeout(jittered(RETRY.delay(failures))):
                        await self._changed.wait()
                self._changed.set()

    def _wake_outdated(self) -> None:
        standing = self._store.standing()
        is_same = standing == self._examined
        keys = [key for key in (self._newly_told if is_same else self._told) if key in self._told]
        self._examined, self._newly_told = standing, set()
        for key in keys:
            request, told = self._told[key]
            is_current = (
                rules.refusal(standing, request) == told if told else standing.holds(request)
            )
            if not is_current:
                del self._told[key]
                self._wake(request.node)

    async def _sweep(self) -> None:
        doubtful = [each for each in self.permits() if not self._has_node(each.node, each.node_uid)]
        await finish_all(map(self._end_if_gone, doubtful))

    def _has_node(self, name: str, uid: str) -> bool:
        cached = self._context.cache.get(Node, name)
        return cached is not None and cached.metadata.uid == uid

    async def _end_if_gone(self, permit: Permit) -> bool:
        try:
            if (await self._context.client.get(Node, permit.node)).metadata.uid == permit.node_uid:
                return False
        except NotFoundError as error:
            if not error.reason:
                raise  # It came from a proxy, which knows nothing of nodes.
        await self._store.edit(
            lambda standing: (rules.end(standing, permit.node, node_uid=permit.node_uid), "")
        )
        return True


@asynccontextmanager
async def open_ledger(context: Context, wake: Callable[[str], None]) -> AsyncIterator[Ledger]:
    """`wake` is told of a node that should ask again: its turn came, or its permit went."""
    cache, scope = context.cache, Scope(name=LEDGER_NAME)
    async with cache.watch(DisruptionLedger, scope) as informer:
        store = LedgerStore(context, informer)
        ledger = Ledger(context, store, wake)
        async with (
            cache.watch(DisruptionLedger, scope, ledger.on_change),
            cache.watch(Node, handler=ledger.on_node) as nodes,
            background(
                store.run(ledger.on_change),
                ledger.keep(),
                informer.follow_api(ledger.on_change),
                nodes.follow_api(ledger.on_change),
            ),
        ):
            yield ledger
