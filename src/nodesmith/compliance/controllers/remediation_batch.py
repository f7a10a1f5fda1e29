"""Applies and updates finished suites' remediations, with their pools paused meanwhile.

Each change to a running pool would reboot its nodes once more. Every step here follows from what
the API holds, so whoever comes after a crash finishes the batch and resumes the pools.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceRemediation, ComplianceSuite
from nodesmith.compliance.controllers.remediation_fix import reconcile_fix
from nodesmith.compliance.remediation.closure import EVENT_REASON, Closure, closure_for
from nodesmith.compliance.remediation.pools import MachineConfigPool, hold_patch, pool_if_any
from nodesmith.compliance.remediation.toggles import (
    BY_SUITE,
    ONE_SHOTS,
    is_finished,
    suite_edits,
)
from nodesmith.disruption.census_keeper import CensusKeeper
from nodesmith.kube.errors import ForbiddenError, InvalidError, UnknownStateError
from nodesmith.kube.meta import now
from nodesmith.kube.scope import Scope
from nodesmith.runtime.context import Context

REFUSAL_DELAY = timedelta(minutes=1)
# For a pause that ends while we report it, and so wakes nobody.
_RESUMED_DELAY = timedelta(seconds=1)

# Trying again at once would not help, so no pool is kept paused for these.
_LASTING = (ForbiddenError, InvalidError, UnknownStateError)


async def reconcile_batch(
    context: Context, census: CensusKeeper, namespace: str
) -> timedelta | None:
    served = []
    delays: list[timedelta | None] = []
    for suite in list(context.cache.list(ComplianceSuite, namespace)):
        try:
            if await _edit_remediations(context, census, suite):
                served.append(suite)
        except _LASTING as error:
            context.events.warning(suite, "CannotRemediate", str(error))
            delays.append(REFUSAL_DELAY)
    held = [pool for pool in context.cache.list(MachineConfigPool) if pool.is_held_for(namespace)]
    delays += [await _finish(context, census, pool, namespace) for pool in held]
    for suite in served:
        if spent := dict.fromkeys(_one_shots(suite)):
            await context.writer.patch(suite, {"metadata": {"annotations": spent}})
    return min(filter(None, delays), default=None)


async def _edit_remediations(
    context: Context, census: CensusKeeper, suite: ComplianceSuite
) -> bool:
    """Return whether the suite was ready for it."""
    namespace = suite.key.namespace
    remediations: Collection[ComplianceRemediation]
    if _one_shots(suite) and is_finished(suite):
        # There is no second chance, and the cache may not have the last of them yet.
        scope = Scope(namespace, label_selector=f"{marks.SUITE}={suite.name}")
        remediations = await context.client.list(ComplianceRemediation, scope)
    else:
        remediations = context.cache.lookup(BY_SUITE, suite.name, namespace)
    edits = suite_edits(context.cache, suite, remediations)
    for remediation, patch in edits or ():
        pool = pool_if_any(context.cache, remediation)
        # One that is paused already is either ours, or not ours to resume. One whose fixes have
        # to wait is paused only when they go out.
        if pool and not pool.spec.paused and not _closure(context, census, pool):
            await context.writer.patch(pool, hold_patch(namespace), if_unchanged=True)
        await context.writer.patch(remediation, patch, if_unchanged=True)
    return edits is not None


async def _finish(
    context: Context, census: CensusKeeper, pool: MachineConfigPool, namespace: str
) -> timedelta | None:
    """Resuming is what starts the reboots, so it is judged at the last moment."""
    if not (closure := _closure(context, census, pool)):
        for remediation in list(context.cache.list(ComplianceRemediation, namespace)):
            if (its_pool := pool_if_any(context.cache, remediation)) and its_pool.name == pool.name:
                with suppress(*_LASTING):
                    await reconcile_fix(context, census, remediation.key)
        closure = _closure(context, census, pool)
    if closure is None:
        await context.writer.patch(pool, hold_patch(None), if_unchanged=True)
        return None
    with suppress(ForbiddenError):
        await context.events.warning_once(pool, EVENT_REASON, f"it stays paused: {closure.reason}")
    context.brake.check()
    return closure.again_in


def _closure(context: Context, census: CensusKeeper, pool: MachineConfigPool) -> Closure | None:
    if context.brake.reason:
        return Closure(context.brake.reason, _RESUMED_DELAY)
    return closure_for(context.cache, census.current(), pool.config_labels, now())


def _one_shots(suite: ComplianceSuite) -> list[str]:
    return [mark for mark in ONE_SHOTS if mark in suite.metadata.annotations]
