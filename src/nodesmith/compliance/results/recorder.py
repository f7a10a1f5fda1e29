"""Writing a run's checks and its history. Doing so again writes nothing."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import structlog

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import CheckStatus, ComplianceCheckResult
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.results import history
from nodesmith.compliance.results.checks import Check
from nodesmith.compliance.results.manifests import check_manifest, result_name, spare_name
from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.errors import AlreadyExistsError, NotFoundError
from nodesmith.kube.meta import Json, ObjectT, controller_reference, to_json
from nodesmith.kube.patch import merge_patch
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import gather
from nodesmith.runtime.permissions import Permission

log = structlog.get_logger()

PERMISSIONS = (
    Permission(ComplianceCheckResult.resource, ("get", "list", "create", "patch", "delete")),
    Permission(ConfigMap.resource, ("get", "create", "patch")),
    # Some clusters ask for this before they accept a blocking owner reference.
    Permission(ComplianceScan.resource, ("update",), "finalizers"),
)


def scope_of(scan: ComplianceScan, *more_labels: str) -> Scope:
    """Select what a scan has left."""
    selector = ",".join((f"{marks.SCAN_NAME}={scan.name}", *more_labels))
    return Scope(scan.metadata.namespace, label_selector=selector)


async def record_checks(
    client: Client, scan: ComplianceScan, checks: Sequence[Check], skipped: Collection[str] = ()
) -> Mapping[str, ComplianceCheckResult]:
    """Make the scan's check results those of `checks`, and return them by the rule's id.

    Call it only for a run that got as far as results: a rule that is missing loses its result,
    unless the scan is of one `rule`. `skipped` are the nodes that could not be scanned.
    """
    found = await client.list(ComplianceCheckResult, scope_of(scan))
    existing = {result.id: result for result in found}
    # One that exists is kept although it no longer applies, since it owns the remediations.
    shown = {
        check.id: check
        for check in checks
        if check.status != CheckStatus.NOT_APPLICABLE
        or scan.spec.show_not_applicable
        or check.id in existing
    }
    written = await gather(
        _write(client, scan, check, existing.get(check.id)) for check in shown.values()
    )
    if not scan.spec.rule:
        wanted = {result.name for result in written}
        await gather(_delete(client, result) for result in found if result.name not in wanted)
    await _remember(client, scan, checks, skipped)
    return {result.id: result for result in written}


async def _write(
    client: Client, scan: ComplianceScan, check: Check, existing: ComplianceCheckResult | None
) -> ComplianceCheckResult:
    manifest = check_manifest(scan, check)
    if existing:
        with suppress(NotFoundError):
            return await _update(client, existing, manifest)
    name = result_name(scan.name, check.short)
    with suppress(AlreadyExistsError):
        return await _create(client, ComplianceCheckResult, scan, name, manifest)
    taken = await client.get(ComplianceCheckResult, name, scan.metadata.namespace)
    if taken.id == check.id and taken.metadata.labels.get(marks.SCAN_NAME) in (scan.name, None):
        return await _update(client, taken, manifest)
    name = spare_name(scan.name, check.id)
    return await _create(client, ComplianceCheckResult, scan, name, manifest)


async def _create(
    client: Client, kind: type[ObjectT], scan: ComplianceScan, name: str, manifest: Json
) -> ObjectT:
    metadata = manifest["metadata"] | {"name": name, "namespace": scan.metadata.namespace}
    return await client.create(kind, manifest | {"metadata": metadata})


async def _update(client: Client, existing: ObjectT, manifest: Json) -> ObjectT:
    current = to_json(existing)
    del current["apiVersion"], current["kind"]
    current["metadata"] = {
        field: value
        for field, value in current["metadata"].items()
        if field in manifest["metadata"]
    }
    patch = merge_patch(current, manifest)
    return await client.patch(type(existing), existing.key, patch) if patch else existing


async def _delete(client: Client, result: ComplianceCheckResult) -> None:
    with suppress(NotFoundError):
        await client.delete(ComplianceCheckResult, result.key, uid=result.metadata.uid)


async def _remember(
    client: Client, scan: ComplianceScan, checks: Sequence[Check], skipped: Collection[str]
) -> None:
    name = history.history_name(scan.name)
    existing = await client.find(ConfigMap, name, scan.metadata.namespace)
    try:
        earlier = history.read_history(existing, scan)
    except InputError as error:
        log.warning("starting a new history", error=str(error))
        earlier = []
    manifest = {
        "metadata": {"ownerReferences": [to_json(controller_reference(scan))]},
        "data": history.to_data(history.with_run(earlier, scan, checks, skipped)),
    }
    if existing:
        await _update(client, existing, manifest)
    else:
        await _create(client, ConfigMap, scan, name, manifest)
