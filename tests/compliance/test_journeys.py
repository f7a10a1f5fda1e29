"""Scans on the whole sandbox, with the real OpenSCAP."""

import contextlib
import signal

import pytest
import pytest_asyncio

from nodesmith.compliance import marks, names
from nodesmith.compliance.api import ComplianceCheckResult, ComplianceScan
from nodesmith.compliance.results import store
from nodesmith.compliance.scans.kinds import ScanPod
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from tests.support.processes import is_alive
from tests.support.scap import FILE, profile_id, rule, rule_id, text_file, write_stream
from tests.support.waiting import eventually

NAMESPACE = ComplianceSettings().namespace
IMAGE = "content.test/ours"
NODES = ("a", "b", "c")
# The server may run only on a node with this label. Without it, the scanners wait to upload.
GATE = "stores-reports"
PASSING = {"s-no-root": "PASS", "s-has-motd": "PASS"}
TAILORING = f"""\
<Tailoring xmlns="http://checklists.nist.gov/xccdf/1.2" id="xccdf_test_tailoring_mine">
  <benchmark href="/content/{FILE}"/>
  <version time="2025-01-01T00:00:00">1</version>
  <Profile id="xccdf_test_profile_mine" extends="{profile_id()}">
    <title>Mine</title>
    <select idref="{rule_id("has_motd")}" selected="false"/>
  </Profile>
</Tailoring>"""

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.timeout(400)]


class Journey:
    def __init__(self, sandbox, image):
        self.sandbox, self.client, self.image = sandbox, sandbox.client, image
        self.index = 0

    def write(self, node, root_login="no"):
        (self.sandbox.nodes[node].host / "etc/login.test").write_text(f"root {root_login}\n")
        (self.sandbox.nodes[node].host / "etc/motd.test").write_text("hello\n")

    async def start(self, **storage):
        spec = {
            "content": FILE,
            "contentImage": IMAGE,
            "profile": profile_id(),
            "noExternalResources": True,
            "rawResultStorage": {"nodeSelector": {GATE: ""}, **storage},
        }
        body = {"metadata": {"name": "s", "namespace": NAMESPACE}, "spec": spec}
        await self.client.create(ComplianceScan, body)

    async def edit(self, patch):
        await self.client.patch(ComplianceScan, Key("s", NAMESPACE), patch)

    async def rescan(self, **spec):
        self.index += 1
        await self.edit({"metadata": {"annotations": {marks.RESCAN: ""}}, "spec": spec})

    async def ends(self, result):
        async def check():
            status = (await self.client.get(ComplianceScan, "s", NAMESPACE)).status
            assert (status.phase, status.current_index) == ("DONE", self.index), status
            return status

        status = await eventually(check)
        assert status.result == result, status
        return status

    @contextlib.asynccontextmanager
    async def in_mid_scan(self, **spec):
        """Rescan, and keep every scanner running during the block."""
        await self.client.patch(Node, Key("a"), {"metadata": {"labels": {GATE: None}}})
        await self.rescan(**spec)

        async def all_run():
            pods = await self.client.list(
                ScanPod, Scope(NAMESPACE, label_selector="workload=scanner")
            )
            ours = [
                pod
                for pod in pods
                if pod.metadata.annotations[marks.RUN].endswith(f"/{self.index}")
            ]
            return [pod.status.phase for pod in ours] == ["Running"] * len(self.sandbox.nodes)

        await eventually(all_run)
        yield
        await self.client.patch(Node, Key("a"), {"metadata": {"labels": {GATE: ""}}})

    async def checks(self):
        found = await self.client.list(ComplianceCheckResult, Scope(NAMESPACE))
        return {check.name: check.status for check in found}

    def reports(self):
        volume = self.sandbox.volume("s", NAMESPACE)
        return {
            run: [file.name for file in store.reports(volume, run)] for run in store.runs(volume)
        }

    async def has_reported(self, node):
        await eventually(
            lambda: self.client.get(ConfigMap, names.scanner_pod("s", node), NAMESPACE)
        )


@pytest_asyncio.fixture(loop_scope="session")
async def journey(sandbox, tmp_path):
    write_stream(
        tmp_path,
        rule("no_root", text_file("/etc/login.test", "^root no$")),
        rule("has_motd", text_file("/etc/motd.test", "^hello$")),
    )
    sandbox.add_image(IMAGE, tmp_path)
    journey = Journey(sandbox, tmp_path)
    for name in NODES:
        await sandbox.add_node(name, {GATE: ""} if name == "a" else {})
        journey.write(name)
    return journey


async def test_a_finding_is_fixed_and_the_profile_tailored_while_reports_rotate(journey):
    reports = [f"s-{node}-pod.xml" for node in NODES]
    journey.write("b", root_login="yes")
    await journey.start(rotation=2)
    await journey.ends("INCONSISTENT")
    check = await journey.client.get(ComplianceCheckResult, "s-no-root", NAMESPACE)
    assert check.metadata.annotations[marks.INCONSISTENT_SOURCE] == "b:FAIL"
    assert journey.reports() == {0: reports}

    journey.write("b")
    await journey.rescan()
    assert (await journey.ends("COMPLIANT")).error_message == ""
    assert await journey.checks() == PASSING

    await journey.rescan(tailoringConfigMap={"name": "mine"}, profile="xccdf_test_profile_mine")
    metadata = {"name": "mine", "namespace": NAMESPACE}
    await journey.client.create(
        ConfigMap, {"metadata": metadata, "data": {"tailoring.xml": TAILORING}}
    )
    await journey.ends("COMPLIANT")
    assert await journey.checks() == {"s-no-root": "PASS"}
    assert journey.reports() == {1: reports, 2: reports}

    await journey.sandbox.kubectl("-n", NAMESPACE, "delete", "scan", "s")

    async def is_clean():
        kinds = "pods,secrets,services,deployments,pvc,ccr,configmaps"
        left = await journey.sandbox.kubectl("-n", NAMESPACE, "get", kinds, "-oname")
        assert set(left.split()) <= {"configmap/mine", "configmap/kube-root-ca.crt"}
        return True

    await eventually(is_clean)


async def test_each_fault_ends_in_a_result_with_its_cause_and_earlier_checks_stay(journey):
    sandbox = journey.sandbox
    await journey.start()
    await journey.ends("COMPLIANT")

    async with journey.in_mid_scan():
        sandbox.kill_operator()
    await journey.has_reported("a")
    sandbox.start_operator()
    await journey.ends("COMPLIANT")

    async with journey.in_mid_scan():
        await sandbox.kill_pod("s-b-pod", NAMESPACE)
    status = await journey.ends("ERROR")
    assert "'s-b-pod' failed: container scanner ended with exit code 137" in status.error_message
    assert await journey.checks() == PASSING

    with sandbox.storage.full("s", NAMESPACE):
        await journey.rescan()
        assert "not stored: the volume is full" in (await journey.ends("COMPLIANT")).warnings
    assert await journey.checks() == PASSING

    async with journey.in_mid_scan(maxRetryOnTimeout=0):
        frozen, host = Key("s-c-pod", NAMESPACE), sandbox.nodes["c"]
        (pid,) = host.pids(frozen).values()
        host.kill_pod(frozen, signal.SIGSTOP)
    for node in "ab":
        await journey.has_reported(node)
    await journey.edit({"spec": {"timeout": "1s"}})
    status = await journey.ends("ERROR")
    assert status.error_message.startswith("Timeout")
    assert status.warnings.startswith("Scanned 2 of 3 nodes. Not scanned: c")
    assert await journey.checks() == PASSING

    await eventually(lambda: not is_alive(pid))
    async with journey.in_mid_scan(timeout="30m"):
        await sandbox.remove_node("c")
    assert "Node c left the cluster" in (await journey.ends("ERROR")).error_message
    assert await journey.checks() == PASSING

    content = journey.image / FILE
    content.write_bytes(content.read_bytes()[:900])
    sandbox.add_image(f"{IMAGE}:corrupt", journey.image)
    await journey.rescan(contentImage=f"{IMAGE}:corrupt")
    assert FILE in (await journey.ends("ERROR")).error_message
    assert await journey.checks() == PASSING
