"""The scan of one gated node: what it must say, and whether the node has passed. No I/O."""

import hashlib
from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from nodesmith.compliance import marks
from nodesmith.compliance.api import ScanSetting
from nodesmith.compliance.api.common import NamedReference
from nodesmith.compliance.api.scan import (
    ComplianceScan,
    Phase,
    RawResultStorage,
    Result,
    ScanOptions,
    ScanSpec,
)
from nodesmith.compliance.suites.profiles import NotReadyError, require, scan_of
from nodesmith.disruption.gating import GATE_LABEL
from nodesmith.disruption.policy.readiness import RequiredScan
from nodesmith.errors import InputError
from nodesmith.fleet.gate.waits import Surroundings
from nodesmith.kube.core import Node
from nodesmith.kube.meta import ObjectMeta, controller_reference
from nodesmith.kube.view import Index

# Over all nodes and policies.
MAX_RUNNING = 10
RESCAN_AFTER = timedelta(minutes=2)

_NODE_NAME_LENGTH = 30


def node_of(scan: ComplianceScan) -> tuple[str, ...]:
    """Return the name of the node whose gate made the scan, if one did."""
    uid = scan.metadata.labels.get(GATE_LABEL)
    return tuple(owner.name for owner in scan.metadata.owner_references if owner.uid == uid)


def is_running(scan: ComplianceScan) -> bool:
    return scan.status.phase != Phase.DONE or marks.RESCAN in scan.metadata.annotations


SCANS_BY_NODE = Index(ComplianceScan, node_of)
_RUNNING = Index(ComplianceScan, lambda scan: ("",) if node_of(scan) and is_running(scan) else ())


def scans_of(around: Surroundings, node_name: str) -> Collection[ComplianceScan]:
    if "compliance" not in around.areas:
        return ()
    return around.view.lookup(SCANS_BY_NODE, node_name, around.settings.compliance.namespace)


def has_room(around: Surroundings) -> bool:
    return len(around.view.lookup(_RUNNING, "", around.settings.compliance.namespace)) < MAX_RUNNING


def spec_for(around: Surroundings, required: RequiredScan) -> ScanSpec | str:
    """Return a scan's spec, as yet without a node, or else why there can be none."""
    view, namespace = around.view, around.settings.compliance.namespace
    if "compliance" not in around.areas:
        return f"the compliance area is off, so nothing scans for {required.profile}"
    try:
        base = scan_of(view, NamedReference(kind=required.kind, name=required.profile), namespace)
        setting = require(view, ScanSetting, required.scan_setting, namespace)
    except (NotReadyError, InputError) as error:
        return str(error)
    if base.is_platform:
        return f"{required.kind} {required.profile} checks the cluster: name one for nodes"
    spec = ScanSpec(
        **{
            name: getattr(setting if name in ScanOptions.__struct_fields__ else base, name)
            for name in ScanSpec.__struct_fields__
        }
    )
    return replace(spec, strict_node_scan=True, raw_result_storage=RawResultStorage(enabled=False))


def scan_for(node: Node, spec: ScanSpec, namespace: str) -> ComplianceScan:
    """Its name follows from the node and the spec, so no other question's answer counts."""
    label = {GATE_LABEL: node.metadata.uid}
    spec = replace(spec, node_selector=label)
    digest = hashlib.sha256(msgspec.json.encode(spec, order="sorted")).hexdigest()[:12]
    stem = node.name.partition(".")[0][:_NODE_NAME_LENGTH]
    metadata = ObjectMeta(
        name=f"gate-{stem}-{digest}",
        namespace=namespace,
        labels=label,
        # Blocking the Node's deletion would take a right to its finalizers.
        owner_references=(controller_reference(node, blocking=False),),
    )
    return ComplianceScan(metadata=metadata, spec=spec)


def why_unpassed(scan: ComplianceScan) -> str:
    """Only COMPLIANT passes: ERROR and NOT-APPLICABLE say nothing about the node."""
    if is_running(scan) or scan.metadata.deletion_timestamp:
        return f"scan {scan.name} is running"
    status = scan.status
    if status.result == Result.COMPLIANT:
        return ""
    cause = status.error_message or status.warnings
    hint = f"see `nodesmith compliance report {scan.name}`"
    has_findings = status.result == Result.NON_COMPLIANT or not cause
    return f"scan {scan.name} is {status.result}: {hint if has_findings else cause}"


def rescan_at(scan: ComplianceScan) -> datetime | None:
    """Return when to try again, for a scan that has ended without a pass."""
    if is_running(scan) or scan.metadata.deletion_timestamp or not why_unpassed(scan):
        return None
    ended = scan.status.end_timestamp or scan.metadata.creation_timestamp
    return ended + RESCAN_AFTER if ended else None
