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
from nodesmith.compliance.remediation.pools import (
    MachineConfigPool,
    hold_patch,
    is_for_nodes,
    pool_of,
)
from nodesmith.compliance.remediation.toggles import (
    BY_SUITE,
    ONE_SHOTS,
    is_finished,
    suite_edits,
)
from nodesmith.errors import InputError
from nodesmith.kube.errors import ForbiddenError, InvalidError, UnknownStateError
from nodesmith.kube.scope import Scope
from nodesmith.runtime.context import Context

REFUSAL_DELAY = timedelta(minutes=1)

# Trying again at once would not help, so no pool is kept paused for these.
_LASTING = (ForbiddenError, InvalidError, UnknownStateError)


async def reconcile_batch(context: Context, namespace: str) -> timedelta | None:
    served, delay = [], None
    for suite in list(context.cache.list(ComplianceSuite, namespace)):
        try:
            if await _edit_remediations(context, suite):
                served.append(suite)
        except _LASTING as error:
            context.events.warning(suite, "CannotRemediate", str(error))
            delay = REFUSAL_DELAY
    for pool in list(context.cache.list(MachineConfigPool)):
        if pool.is_held_for(namespace):
            await _finish(context, pool, namespace)
    for suite in served:
        if spent := dict.fromkeys(_one_shots(suite)):
            await context.writer.patch(suite, {"metadata": {"annotations": spent}})
    return delay


async def _edit_remediations(context: Context, suite: ComplianceSuite) -> bool:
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
        pool = _pool(context, remediation)
        # One that is paused already is either ours, or not ours to resume.
        if pool and not pool.spec.paused:
            await context.writer.patch(pool, hold_patch(namespace), if_unchanged=True)
        await context.writer.patch(remediation, patch, if_unchanged=True)
    return edits is not None


async def _finish(context: Context, pool: MachineConfigPool, namespace: str) -> None:
    for remediation in list(context.cache.list(ComplianceRemediation, namespace)):
        if (its_pool := _pool(context, remediation)) and its_pool.name == pool.name:
            with suppress(*_LASTING):
                await reconcile_fix(context, remediation.key)
    await context.writer.patch(pool, hold_patch(None), if_unchanged=True)


def _pool(context: Context, remediation: ComplianceRemediation) -> MachineConfigPool | None:
    if is_for_nodes(remediation.spec.current.object or {}):
        with suppress(InputError):  # Its own status says why it has none.
            return pool_of(context.cache, remediation)
    return None


def _one_shots(suite: ComplianceSuite) -> list[str]:
    return [mark for mark in ONE_SHOTS if mark in suite.metadata.annotations]
