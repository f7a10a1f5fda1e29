"""Runs that go wrong, on a real API server. Each ends, and says why."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from nodesmith.compliance import marks, metrics, names
from nodesmith.compliance.api import ComplianceScan
from nodesmith.compliance.controllers import scan_kubelet
from nodesmith.compliance.scans.kinds import ScanPod
from nodesmith.kube.core import ConfigMap, Deployment, Node, Secret
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background, race
from nodesmith.runtime.settings import Duration
from tests.compliance.scans.rig import conditions_of
from tests.compliance.scans.test_controller import NO_STORAGE, check_certificates
from tests.support.builders import config_map_body
from tests.support.proxy import refusal
from tests.support.waiting import PATIENCE, eventually, until_equal

IMPATIENT = {"phase_timeout": Duration(seconds=2)}


async def test_a_time_out_retries_only_the_late_node_and_then_gives_up(rig):
    prompt, late = await rig.add_nodes(2)
    await rig.add_scan(maxRetryOnTimeout=1, **NO_STORAGE)
    async with rig.operator():
        await rig.finish(prompt)
        kept = await rig.client.get(ConfigMap, names.scanner_pod("s", prompt), rig.namespace)
        await rig.patch(ComplianceScan, "s", {"spec": {"timeout": "1s"}})
        assert late in (await rig.event("Retrying"))["message"]
        scan = await rig.reaches("DONE", result="ERROR", remaining_retries=1, current_index=0)
        await rig.event("ResultAvailable")
    assert scan.metadata.annotations == {marks.TIMEOUT: late}
    assert scan.status.error_message == "Timeout while waiting for the scan pod to be finished."
    assert scan.status.warnings.startswith(f"Scanned 1 of 2 nodes. Not scanned: {late}\n")
    assert conditions_of(scan) == {"Ready": ("False", "Timeout")}
    assert await rig.client.get(ConfigMap, *kept.key) == kept
    assert rig.writes.count(("POST", f"/api/v1/namespaces/{rig.namespace}/pods")) == 3


@pytest.mark.parametrize(("strict", "result"), [(True, "ERROR"), (False, "COMPLIANT")])
async def test_nodes_that_leave_or_take_no_pod_are_reported(rig, strict, result):
    good, full, gone = await rig.add_nodes(3)
    await rig.add_scan(strictNodeScan=strict, **NO_STORAGE)
    async with rig.operator():
        await rig.reaches("RUNNING")
        await rig.client.delete(Node, Key(gone))
        refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        await rig.set_status(await rig.scanner(full), conditions=[refused | {"message": "no room"}])
        await rig.finish(good)
        await rig.aggregate()
        scan = await rig.reaches("DONE", result=result)
        if not strict:
            await rig.event("UnschedulableNode")
    cause = f"Couldn't schedule scan pod 's-{full}-pod': no room"
    assert scan.status.error_message == (cause if strict else "")
    assert scan.status.warnings.splitlines() == [
        f"Scanned 1 of 3 nodes. Not scanned: {full}, {gone}",
        cause,
        f"Node {gone} left the cluster before it was scanned",
    ]
    assert (await rig.raw(ConfigMap, f"s-{full}-pod"))["data"]["exit-code"] == "unschedulable"


async def test_a_deleted_scanner_is_replaced_and_a_killed_one_ends_the_run(rig):
    [node] = await rig.add_nodes(1)
    await rig.add_scan(**NO_STORAGE)
    async with rig.operator():
        await rig.client.delete(ScanPod, (await rig.scanner(node)).key)
        killed = {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "2020-01-01T00:00:00Z"}
        status = {"name": "scanner", "state": {"terminated": killed}}
        await rig.set_status(await rig.scanner(node), phase="Failed", containerStatuses=[status])
        scan = await rig.reaches("DONE", result="ERROR")
    assert "exit code 137 (OOMKilled)" in scan.status.error_message
    assert conditions_of(scan) == {"Ready": ("False", "Invalid")}


@pytest.mark.parametrize(
    ("refused", "code", "reason", "cause"),
    [
        ("persistentvolumeclaims", 403, "Invalid", "Couldn't allocate raw storage: HTTP 403"),
        ("pods", 403, "Invalid", "HTTP 403"),
        ("services", 500, "Timeout", "Gave up in phase LAUNCHING after 2s: HTTP 500"),
    ],
)
async def test_a_refused_launch_ends_the_run(rig, refused, code, reason, cause):
    rig.intercept = lambda seen: (
        refusal(code) if seen.method == "POST" and seen.path.endswith(refused) else None
    )
    await rig.add_scan(scanType="Platform")
    async with rig.operator(**IMPATIENT):
        scan = await rig.reaches("DONE", result="ERROR")
    assert scan.status.error_message.startswith(cause)
    assert conditions_of(scan) == {"Ready": ("False", reason)}


async def test_bad_specs_hurt_only_themselves_and_can_be_deleted(rig):
    await rig.client.create(ConfigMap, config_map_body("empty", rig.namespace))
    flawed = {
        "type": ({"scanType": "Bogus"}, "Scan type 'Bogus' is not valid"),
        "tailoring": ({"tailoringConfigMap": {"name": "empty"}}, "has no `tailoring.xml`"),
        "content": ({"content": "../x"}, "not the name of a content file"),
        "limits": ({"scanLimits": {"memory": "much"}}, "'much'"),
        "tolerations": ({"scanTolerations": [{"key": "a", "operator": "Bad"}]}, "spec.tolerations"),
    }
    for name, (spec, _) in flawed.items():
        await rig.add_scan(name, **{"scanType": "Platform"} | NO_STORAGE | spec)
    await rig.add_scan(scanType="Platform", **NO_STORAGE)
    async with rig.operator():
        for name, (_, cause) in flawed.items():
            scan = await rig.reaches("DONE", name, result="ERROR")
            assert cause in scan.status.error_message
            await rig.client.delete(ComplianceScan, scan.key)
        await rig.event("InvalidScanType")
        assert REGISTRY.get_sample_value(f"{metrics.PREFIX}scan_error_total", {"name": "type"})
        await rig.reaches("RUNNING")
        await until_equal(lambda: rig.names(ComplianceScan), ["s"])


async def test_a_silent_kubelet_does_not_stop_the_scan(rig, monkeypatch):
    monkeypatch.setattr(scan_kubelet, "PATIENCE", 0.5)
    rig.intercept = lambda seen: refusal(502) if seen.path.endswith("configz") else None
    [node] = await rig.add_nodes(1)
    await rig.add_scan(**NO_STORAGE)
    async with rig.operator():
        pod = await rig.scanner(node)
        assert node in (await rig.event("KubeletConfigUnavailable"))["message"]
    assert "kubelet-config" not in str(await rig.raw(ScanPod, pod.name))


class Mayflies:
    """Operators that die after a single write each."""

    def __init__(self, rig):
        self.lives = 0
        self._rig = rig
        self._has_written = False
        self._dead = asyncio.Event()
        rig.intercept = self._on_request

    async def run(self):
        while True:
            self._has_written = False
            self._dead.clear()
            self.lives += 1
            await race(self._rig.run_operator(), self._dead.wait())

    def _on_request(self, seen):
        if "watch" in seen.query:
            return self._rig.proxy.lull()
        if seen.method == "GET" or "/events" in seen.path:
            return None
        if self._has_written:
            self._dead.set()
            return refusal(503)
        self._has_written = True
        return None


@pytest.mark.timeout(900)
async def test_a_crash_after_each_write_changes_nothing(rig):
    nodes, operators = await rig.add_nodes(2), Mayflies(rig)
    scan = await rig.add_scan()
    # One wait here spans dozens of restarts.
    rig.patience = 5 * PATIENCE
    async with background(operators.run()):
        for index in (0, 1):
            await rig.reaches("RUNNING", current_index=index)
            await check_certificates(rig)
            for node in nodes:
                await rig.finish(node)
            await rig.aggregate()
            await rig.reaches("DONE", result="COMPLIANT", current_index=index)
            if not index:
                await rig.rescan()
        await rig.client.delete(ComplianceScan, scan.key)
        await eventually(lambda: _is_empty(rig), within=rig.patience)
    assert operators.lives > 50


async def _is_empty(rig):
    kinds = (ComplianceScan, ScanPod, ConfigMap, Secret, Deployment)
    return not any([await rig.all(kind) for kind in kinds])
