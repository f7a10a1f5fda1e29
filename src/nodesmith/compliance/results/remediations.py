"""Writing the remediations of a run's checks. Doing so again writes nothing."""

from collections.abc import Mapping, Sequence

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import (
    CheckStatus,
    ComplianceCheckResult,
    ComplianceRemediation,
)
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.content.fixes import FixObject
from nodesmith.compliance.results import offers
from nodesmith.compliance.results.aggregate import Conclusion
from nodesmith.compliance.results.cluster_versions import cluster_versions
from nodesmith.compliance.results.manifests import result_name, spare_name
from nodesmith.compliance.results.recorder import scope_of
from nodesmith.kube.client import Client
from nodesmith.kube.errors import AlreadyExistsError, InvalidError
from nodesmith.kube.tasks import gather
from nodesmith.runtime.events import Recorder


async def record_remediations(
    client: Client,
    events: Recorder,
    scan: ComplianceScan,
    conclusions: Sequence[Conclusion],
    checks: Mapping[str, ComplianceCheckResult],
) -> None:
    """`checks` are by the rule's id. A fix that cannot be offered gets an Event on the scan."""
    # Rules that share a fix share its remediation, which a check that needs it owns.
    by_need = sorted(conclusions, key=lambda each: each.check.status != CheckStatus.PASS)
    fixes = {
        fix.suffix: (fix, checks[each.check.id])
        for each in by_need
        for fix in each.fixes
        if offers.is_wanted(fix, scan)
    }
    if not fixes:
        return
    found = {each.name: each for each in await client.list(ComplianceRemediation, scope_of(scan))}
    versions = await cluster_versions(
        client, {mark for fix, _ in fixes.values() for mark in fix.annotations}
    )

    async def offer(fix: FixObject, check: ComplianceCheckResult) -> None:
        name, spare = result_name(scan.name, fix.suffix), spare_name(scan.name, fix.suffix)
        existing = found.get(name) or found.get(spare)
        if not existing and check.status == CheckStatus.PASS:
            return
        if reason := offers.misfit(fix, versions):
            events.warning(scan, "SkippingRemediation", f"{name} is skipped: {reason}")
            return
        try:
            if existing:
                await _update(client, existing, fix, scan, check)
            else:
                await _create(client, fix, scan, check)
        except InvalidError as error:
            events.warning(scan, "CannotRemediate", f"The content's fix {name} is invalid: {error}")

    await gather(offer(fix, check) for fix, check in fixes.values())


async def _create(
    client: Client, fix: FixObject, scan: ComplianceScan, check: ComplianceCheckResult
) -> None:
    name = result_name(scan.name, fix.suffix)
    try:
        await client.create(ComplianceRemediation, offers.new_remediation(name, fix, scan, check))
    except AlreadyExistsError:
        taken = await client.get(ComplianceRemediation, name, scan.metadata.namespace)
        if taken.metadata.labels.get(marks.SCAN_NAME) == scan.name:
            raise
        name = spare_name(scan.name, fix.suffix)
        await client.create(ComplianceRemediation, offers.new_remediation(name, fix, scan, check))


async def _update(
    client: Client,
    existing: ComplianceRemediation,
    fix: FixObject,
    scan: ComplianceScan,
    check: ComplianceCheckResult,
) -> None:
    if patch := offers.remediation_patch(existing, fix, scan, check):
        # Somebody may be applying the old fix at this moment.
        patch.setdefault("metadata", {})["resourceVersion"] = existing.resource_version
        await client.patch(ComplianceRemediation, existing.key, patch)
