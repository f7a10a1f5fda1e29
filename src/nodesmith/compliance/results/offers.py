"""Whether a fix is offered as a remediation, and what a changed one does to that. No I/O."""

from collections.abc import Mapping

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import (
    ApplicationState,
    ComplianceCheckResult,
    ComplianceRemediation,
)
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.content.fixes import FixObject
from nodesmith.compliance.results.manifests import scan_labels
from nodesmith.compliance.results.versions import is_in_range
from nodesmith.errors import InputError
from nodesmith.kube.meta import Json, Labels, controller_reference, to_json
from nodesmith.kube.patch import merge_patch, without_nulls

PRODUCTS = {marks.K8S_VERSION: "Kubernetes", marks.OCP_VERSION: "OpenShift"}

# What the content decides. Other labels and annotations are the controller's or a user's.
_FROM_CONTENT = frozenset(
    (
        *PRODUCTS,
        marks.DEPENDS_ON,
        marks.DEPENDS_ON_OBJECT,
        marks.ENFORCEMENT_TYPE,
        marks.NODE_ROLE,
        marks.OPTIONAL,
        marks.UNSET_VALUE,
        marks.VALUE_REQUIRED,
        marks.VALUES_USED,
    )
)
_HELD_BACK = (ApplicationState.NEEDS_REVIEW, ApplicationState.MISSING_DEPENDENCIES)


def is_wanted(fix: FixObject, scan: ComplianceScan) -> bool:
    """Enforcement needs a policy engine, so it has to be asked for."""
    if fix.type != "Enforcement":
        return True
    asked = scan.spec.remediation_enforcement.lower()
    its_type = fix.annotations.get(marks.ENFORCEMENT_TYPE, "unknown").lower()
    return asked not in ("", "off") and asked in ("all", its_type)


def misfit(fix: FixObject, versions: Mapping[str, str]) -> str:
    """Say why the fix is not for this cluster, whose `versions` are by the keys of PRODUCTS."""
    for mark, product in PRODUCTS.items():
        if (wanted := fix.annotations.get(mark)) is None:
            continue
        if not (version := versions.get(mark)):
            return f"it is for {product} {wanted}, and this cluster is not {product}"
        try:
            if not is_in_range(version, wanted):
                return f"it is for {product} {wanted}, and this cluster has {version}"
        except InputError as error:
            return str(error)
    return ""


def new_remediation(
    name: str, fix: FixObject, scan: ComplianceScan, check: ComplianceCheckResult
) -> Json:
    return {
        "metadata": {
            "name": name,
            "namespace": scan.metadata.namespace,
            "labels": {**fix.labels, **scan_labels(scan)},
            "annotations": dict(fix.annotations),
            "ownerReferences": [to_json(controller_reference(check))],
        },
        "spec": {"apply": False, "type": fix.type, "current": {"object": _stored(fix.object)}},
    }


def remediation_patch(
    existing: ComplianceRemediation,
    fix: FixObject,
    scan: ComplianceScan,
    check: ComplianceCheckResult,
) -> Json:
    """Return what brings a remediation up to date. It never changes what is in force."""
    spec, metadata = existing.spec, existing.metadata
    current, outdated = _stored(spec.current.object), _stored(spec.outdated.object)
    latest = _stored(fix.object)
    kept = outdated
    if latest != current:
        in_force = (outdated or current) if _may_be_in_force(existing) else None
        kept = in_force if in_force != latest else None
    labels = {**_others(metadata.labels), **fix.labels, **scan_labels(scan)}
    if kept != outdated:
        labels = labels | {marks.OUTDATED: ""} if kept else _without(labels, marks.OUTDATED)
    owners = [to_json(owner) for owner in metadata.owner_references]
    return merge_patch(
        _parts(metadata.labels, metadata.annotations, owners, spec.type, current, outdated),
        _parts(
            labels,
            {**_others(metadata.annotations), **fix.annotations},
            [to_json(controller_reference(check))],
            fix.type,
            latest,
            kept,
        ),
    )


def _may_be_in_force(remediation: ComplianceRemediation) -> bool:
    """Its state may lag behind `apply`, and whoever set that agreed only to the old fix."""
    if not remediation.spec.apply:
        return False
    is_held_back = (
        remediation.status.application_state in _HELD_BACK
        or marks.UNSET_VALUE in remediation.metadata.annotations
    )
    return bool(remediation.spec.outdated.object) or not is_held_back


def _parts(
    labels: Labels,
    annotations: Labels,
    owners: list[Json],
    kind: str,
    current: Json | None,
    outdated: Json | None,
) -> Json:
    return {
        "metadata": {
            "labels": dict(labels),
            "annotations": dict(annotations),
            "ownerReferences": owners,
        },
        "spec": {"type": kind, "current": {"object": current}, "outdated": {"object": outdated}},
    }


def _others(entries: Labels) -> dict[str, str]:
    return _without(entries, *_FROM_CONTENT)


def _without(entries: Labels, *keys: str) -> dict[str, str]:
    return {key: value for key, value in entries.items() if key not in keys}


def _stored(body: Json | None) -> Json | None:
    """Return an object as it reads back: patches drop nulls, and the server empty metadata."""
    if not body:
        return None
    stored = without_nulls(body)
    if isinstance(metadata := stored.pop("metadata", None), dict):
        metadata = {field: value for field, value in metadata.items() if value}
    return stored | ({"metadata": metadata} if metadata else {})
