"""Scans and their results, made without a scanner."""

from datetime import UTC, datetime

from nodesmith.compliance import marks, names
from nodesmith.compliance.api import DEFINITIONS
from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.api.scan import ComplianceScan, ScanSpec, ScanStatus
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.results.checks import Check
from nodesmith.compliance.results.consistency import combined
from nodesmith.compliance.results.findings import Finding, Findings, Outcome
from nodesmith.compliance.results.wire import to_config_map
from nodesmith.install.crds import install_definitions
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import ObjectMeta
from tests.support.scap import FILE, profile_id, rule_id, value_id

STARTED = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)


def scan_of(index=0, phase="DONE", result="NON-COMPLIANT", *, name="s", annotations=(), **spec):
    return ComplianceScan(
        metadata=ObjectMeta(name=name, namespace="ns", uid="uid", annotations=dict(annotations)),
        spec=ScanSpec(profile=profile_id(), **spec),
        status=ScanStatus(phase=phase, result=result, current_index=index, start_timestamp=STARTED),
    )


def check_of(name, status=None, /, *, nodes=(), **fields):
    """`nodes` maps statuses to names."""
    nodes = {CheckStatus(key): tuple(found) for key, found in dict(nodes).items()}
    status = CheckStatus(status) if status else combined(nodes)
    fields = {"severity": "medium", "title": f"Title of {name}", **fields}
    return Check(rule_id(name), names.short(name), status, nodes=nodes, **fields)


def outcome_of(node, /, values=(), **words):
    """Each word is XCCDF's, and may be followed by `: MESSAGE`."""
    rules = {rule_id(name): Finding(*word.split(": ", 1)) for name, word in words.items()}
    findings = Findings(rules, {value_id(name): text for name, text in dict(values).items()})
    return Outcome("2" if "fail" in words.values() else "0", node, findings)


def result_manifest(scan, outcome):
    body = to_config_map(outcome)
    name = names.scanner_pod(scan.name, outcome.node or names.PLATFORM_TARGET)
    metadata = Run(scan, "image").metadata(name, {marks.RESULT: ""})
    metadata["annotations"] |= body["metadata"]["annotations"]
    return body | {"metadata": metadata}


async def create_scan(client, namespace, name="s", **spec):
    discovery = Discovery(client)
    if not all([await discovery.serves(each.kind.resource) for each in DEFINITIONS]):
        await install_definitions(client, DEFINITIONS)
    body = {
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"content": FILE, "profile": profile_id(), **spec},
    }
    scan = await client.create(ComplianceScan, body)
    return await set_status(client, scan, phase="AGGREGATING", startTimestamp=STARTED)


async def set_status(client, scan, **status):
    return await client.patch(ComplianceScan, scan.key, {"status": status}, subresource="status")
