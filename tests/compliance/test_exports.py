"""From a real scan to its report, a fix, a rescan and the raw results."""

import asyncio
import json
import subprocess
from functools import partial

import pytest

from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.pods.result_server import result_server
from nodesmith.compliance.report.raw import export_reports
from nodesmith.compliance.scans.kinds import Claim
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.errors import InputError
from nodesmith.kube.core import Deployment, Pod
from nodesmith.kube.scope import Scope
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.standins.debian import SSHD_CONFIG
from tests.compliance.report.test_export import LARGE, PACKED, fill
from tests.support import scap
from tests.support.results import create_scan, set_status
from tests.support.waiting import eventually, until_equal

NO_ROOT = scap.rule("no_root", scap.text_file(f"/{SSHD_CONFIG}", "^PermitRootLogin no$"))

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_failure_is_named_fixed_and_exported(sandbox, tmp_path):
    for name in "ab":
        await sandbox.add_node(name)

    async def run(*args, code=0):
        command = [*NODESMITH, "compliance", *args, "--kubeconfig", sandbox.kubeconfig]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout

    sandbox.add_image("content", scap.write_stream(tmp_path / "image", NO_ROOT).parent)
    config = sandbox.nodes["b"].host / SSHD_CONFIG
    config.write_text("PermitRootLogin yes\n")
    spec = {"content": scap.FILE, "contentImage": "content", "profile": scap.profile_id()}
    metadata = {"name": "ssh", "namespace": ComplianceSettings().namespace}
    await sandbox.client.create(
        ComplianceScan, {"metadata": metadata, "spec": spec | {"noExternalResources": True}}
    )

    assert await run("rescan", "ssh", "--wait", "--timeout=2m") == "ssh INCONSISTENT\n"
    assert "FAIL on b" in await run("report", "ssh", "--fail-on=medium", code=1)

    config.write_text("PermitRootLogin no\n")
    assert await run("rescan", "ssh", "--wait", "--timeout=2m") == "ssh COMPLIANT\n"
    (scan,) = json.loads(await run("report", "ssh", "-ojson", "--fail-on=info"))["scans"]
    assert [(each["kind"], each["noLongerFailing"]) for each in scan["changes"]] == [
        ("fixed", ["b"])
    ]

    raw = tmp_path / "raw"
    saved = await run(
        "report", "ssh", "-oarf", f"--output-dir={raw}", f"--run={scan['previousRun']}"
    )
    assert saved.splitlines() == [str(raw / f"ssh-{node}-pod.xml") for node in "ab"]
    assert "<result>fail</result>" in (raw / "ssh-b-pod.xml").read_text()


async def test_reports_come_through_a_pod_that_is_then_removed(sandbox, tmp_path):
    await sandbox.add_node("a")
    client, told, saved = sandbox.client, [], []
    # The operator does not look at this namespace.
    scan = await create_scan(client, "default")
    scan = await set_status(
        client, scan, phase="DONE", currentIndex=2, resultsStorage={"name": "s"}
    )
    export = partial(export_reports, client, scan, tmp_path / "out", timeout=60, tell=told.append)
    with pytest.raises(InputError, match="no result server"):
        await export(run=None, on_saved=saved.append)

    await sandbox.kubectl("create", "serviceaccount", "resultserver")
    server = result_server(Run(scan, "nodesmith"))
    await client.create(Deployment, server | {"spec": server["spec"] | {"replicas": 0}})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    await client.create(Claim, {"metadata": {"name": "s", "namespace": "default"}, "spec": spec})

    async def is_bound():
        return (await client.get(Claim, "s", "default")).status.phase == "Bound"

    await eventually(is_bound)
    files = {"1/bad.xml.bzip2": b"?", "1/old.xml": b"<old/>", "2/a.xml.bzip2": PACKED}
    fill(sandbox.volume("s", "default"), files)

    await export(run=None, on_saved=saved.append)
    with pytest.raises(InputError, match=r"bad\.xml\.bzip2"):
        await export(run=1, on_saved=saved.append)
    with pytest.raises(InputError, match="no report of run 0; --run can be 2, 1"):
        await export(run=0, on_saved=saved.append)
    assert {file.name: file.read_bytes() for file in saved} == {
        "a.xml": LARGE,
        "old.xml": b"<old/>",
    }
    await until_equal(lambda: client.list(Pod, Scope("default")), [])
