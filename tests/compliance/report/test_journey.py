"""From a real scan to its report, a fix, a rescan and the raw results."""

import asyncio
import json
import subprocess

from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.standins.debian import SSHD_CONFIG
from tests.support import scap

NO_ROOT = scap.rule("no_root", scap.text_file(f"/{SSHD_CONFIG}", "^PermitRootLogin no$"))


async def test_a_failure_is_named_fixed_and_exported(new_sandbox, openscap, tmp_path):
    async with new_sandbox(nodes={"a": {}, "b": {}}, only=["compliance"]) as sandbox:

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
