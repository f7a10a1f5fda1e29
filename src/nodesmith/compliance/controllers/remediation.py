"""Remediations in the operator: what is watched, and what each change wakes."""

from datetime import timedelta

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceRemediation, ComplianceScan, ComplianceSuite
from nodesmith.compliance.controllers.remediation_batch import reconcile_batch
from nodesmith.compliance.controllers.remediation_fix import reconcile_fix
from nodesmith.compliance.remediation.closure import is_held
from nodesmith.compliance.remediation.needs import BY_DEPENDENCY, CheckVerdict
from nodesmith.compliance.remediation.pools import MachineConfigPool
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.disruption.census_keeper import CensusKeeper, open_census
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.kube.core import ConfigMap, Event, Node
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.view import Index
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import READ, Permission
from nodesmith.runtime.queue import Priority

# What the fixes themselves may change is in `remediation.roles`.
PERMISSIONS = (
    Permission(ComplianceRemediation.resource, (*READ, "patch")),
    Permission(ComplianceRemediation.resource, ("patch",), subresource="status"),
    Permission(ComplianceSuite.resource, (*READ, "patch")),
    Permission(ComplianceScan.resource, READ),
    Permission(CheckVerdict.resource, READ),
    Permission(ConfigMap.resource, ("get",)),
    # Granted on any cluster: a refusal would not tell the operator that this API is absent.
    Permission(MachineConfigPool.resource, ("list", "watch", "patch")),
    Permission(NodePolicy.resource, ("list", "watch")),
    Permission(Node.resource, ("list", "watch")),
    # A pool has no namespace, so its Events are not in ours.
    Permission(Event.resource, ("get", "create"), everywhere=True),
)

_NODE_DELAY = timedelta(seconds=30)
# No remediation has this name.
_BATCH = Key("(suites)")
_BY_SCAN = Index(ComplianceRemediation, lambda r: (r.metadata.labels.get(marks.SCAN_NAME, ""),))
_BY_OWNER = Index(ComplianceRemediation, lambda r: (o.name for o in r.metadata.owner_references))
_HELD = Index(ComplianceRemediation, lambda r: ("held",) if is_held(r.status) else ())


async def run(context: Context, settings: ComplianceSettings, tuning_namespace: str = "") -> None:
    await _Wiring(context, settings.namespace, tuning_namespace).run()


class _Wiring:
    _census: CensusKeeper

    def __init__(self, context: Context, namespace: str, tuning_namespace: str) -> None:
        self._context = context
        self._tuning_namespace = tuning_namespace
        self._namespace = namespace
        self._is_synced = False
        # One worker for both jobs: fixes share objects, siblings and pools.
        self._controller = Controller("complianceremediation", self._reconcile, keys=self._keys)

    async def run(self) -> None:
        cache = self._context.cache
        async with (
            open_census(cache, self._on_census) as self._census,
            cache.watch_all(Scope(), {MachineConfigPool: self._on_pool}),
            cache.watch_all(
                Scope(self._namespace),
                {
                    ComplianceRemediation: self._on_remediation,
                    ComplianceSuite: lambda change: self._controller.enqueue(_BATCH),
                    ComplianceScan: self._on_scan,
                    CheckVerdict: self._on_check,
                },
            ),
        ):
            # Policies that cannot be listed hold back the fixes for nodes, and no others.
            await self._census.policies.attempted()
            await self._census.nodes.attempted()
            self._is_synced = True
            await self._controller.run()

    def _keys(self) -> list[Key]:
        found = self._context.cache.list(ComplianceRemediation, self._namespace)
        return [_BATCH, *(remediation.key for remediation in found)]

    async def _reconcile(self, key: Key) -> timedelta | None:
        if key == _BATCH:
            return await reconcile_batch(self._context, self._census, self._namespace)
        return await reconcile_fix(self._context, self._census, key, self._tuning_namespace)

    def _on_remediation(self, change: Change[ComplianceRemediation]) -> None:
        # The suite goes first: a fix that it would apply again is better never taken back.
        if change.alters(lambda found: (found.spec, found.metadata.labels.get(marks.SUITE))):
            self._controller.enqueue(_BATCH)
        self._controller.on_change(change)

    def _on_scan(self, change: Change[ComplianceScan]) -> None:
        if change.alters(lambda scan: (scan.spec, scan.status.end_timestamp, scan.status.result)):
            self._wake(_BY_SCAN, change.latest.name)
        if change.alters(lambda scan: scan.status.phase):
            self._controller.enqueue(_BATCH)

    def _on_check(self, change: Change[CheckVerdict]) -> None:
        if change.alters(lambda check: check.status):
            self._wake(BY_DEPENDENCY, change.latest.id)
            # A Tuned is checked against its owner, which the watch may bring later.
            self._wake(_BY_OWNER, change.latest.name)

    def _on_pool(self, change: Change[MachineConfigPool]) -> None:
        if change.alters(lambda pool: pool.node_labels):
            self._controller.enqueue_all()
        if change.alters(lambda pool: pool.is_held_for(self._namespace)):
            self._controller.enqueue(_BATCH)

    def _on_census(self, node_name: str) -> None:
        # Nodes come and go all the time, and hardly ever open a pool.
        after = _NODE_DELAY if node_name else None
        if not self._is_synced:
            return
        cache = self._context.cache
        for remediation in cache.lookup(_HELD, "held", self._namespace):
            self._controller.enqueue(remediation.key, Priority.BULK, after=after)
        if any(pool.is_held_for(self._namespace) for pool in cache.list(MachineConfigPool)):
            self._controller.enqueue(_BATCH, after=after)

    def _wake(self, index: Index[ComplianceRemediation], value: str) -> None:
        if self._is_synced:
            for remediation in self._context.cache.lookup(index, value, self._namespace):
                self._controller.enqueue(remediation.key, Priority.BULK)
