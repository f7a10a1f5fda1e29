"""`compliance report` and `compliance rescan` as a user runs them, with no operator."""

import asyncio
import json
import subprocess

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.api.suite import ComplianceSuite
from nodesmith.compliance.report.rescan import answers
from nodesmith.compliance.results.recorder import record_checks
from nodesmith.sandbox.node.launcher import NODESMITH
from tests.support.in_process import nodesmith
from tests.support.results import check_of, create_scan, scan_of, set_status
from tests.support.waiting import eventually


@pytest.fixture
def run(cluster, namespace, tmp_path):
    def run(*args):
        flags = ["-n", namespace, "--kubeconfig", cluster.kubeconfig]
        return subprocess.run(
            [*NODESMITH, "compliance", *args, *flags],
            capture_output=True,
            text=True,
            env={"HOME": str(tmp_path), "COLUMNS": "200"},
            cwd=tmp_path,
            check=False,
        )

    return lambda *args: asyncio.to_thread(run, *args)


@pytest.fixture
async def scan(client, namespace):
    scan = await create_scan(client, namespace)
    await record_checks(client, scan, [check_of("ssh", nodes={"PASS": ["n1"], "FAIL": ["n2"]})])
    return await set_status(client, scan, phase="DONE", result="INCONSISTENT")


async def test_a_report_goes_to_stdout_and_the_gate_decides_the_exit_code(run, scan):
    passed, failed = await asyncio.gather(
        run("report", "s", "--fail-on", "HIGH"), run("report", "scan/s", "-ojson", "--fail-on=low")
    )
    assert (passed.returncode, passed.stderr) == (0, "")
    assert "FAIL on n2" in passed.stdout
    assert (failed.returncode, json.loads(failed.stdout)["result"]) == (1, "INCONSISTENT")
    assert failed.stderr == "failed: scan s has 1 failing check of severity low or above\n"


async def test_a_suite_whose_scan_is_missing_has_not_finished(run, scan, client, namespace):
    spec = {"scans": [{"name": "s"}, {"name": "later"}]}
    metadata = {"name": "all", "namespace": namespace}
    await client.create(ComplianceSuite, {"metadata": metadata, "spec": spec})
    report, rescan = await asyncio.gather(
        run("report", "all", "--fail-on=high"), run("rescan", "all")
    )
    assert (report.returncode, report.stderr) == (1, "failed: scan later has not finished\n")
    assert report.stdout.endswith("Suite all: NOT-AVAILABLE\n")
    assert (rescan.returncode, "later" in rescan.stderr) == (1, True)
    assert marks.RESCAN not in (await client.get(ComplianceScan, *scan.key)).metadata.annotations


@pytest.mark.parametrize(
    ("args", "code", "complaint"),
    [
        (["report", "t"], 1, "has no ComplianceScan or ComplianceSuite 't'; it has s"),
        (["report", "pod/s"], 1, "is not NAME, scan/NAME or suite/NAME"),
        (["report", "s", "-o", "arf"], 2, "--output-dir"),
        (["report", "s", "-o", "arf", "--output-dir=raw"], 1, "s has no volume"),
        (["rescan", "s", "--wait", "--timeout=1ms"], 1, "the operator has not started s"),
    ],
)
def test_a_mistake_gets_a_sentence(
    cluster, namespace, scan, args, code, complaint, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = nodesmith("compliance", *args, "-n", namespace, "--kubeconfig", cluster.kubeconfig)
    assert (done.returncode, done.stdout) == (code, "")
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


async def test_rescan_waits_for_the_new_result(run, scan, client):
    async def is_asked():
        return marks.RESCAN in (await client.get(ComplianceScan, *scan.key)).metadata.annotations

    command = asyncio.create_task(run("rescan", "s", "--wait"))
    await eventually(is_asked)
    await client.patch(ComplianceScan, scan.key, {"metadata": {"annotations": None}})
    await set_status(client, scan, currentIndex=1, result="ERROR", errormsg="bad\x1b[2J")
    done = await command
    assert (done.returncode, done.stdout) == (1, "s ERROR\n")
    assert done.stderr.endswith("s: bad\N{REPLACEMENT CHARACTER}[2J\n")


@pytest.mark.parametrize(
    ("asked_in", "now", "expected"),
    [
        ("DONE", scan_of(0), False),
        ("DONE", scan_of(1, "RUNNING"), False),
        ("DONE", scan_of(1), True),
        ("DONE", scan_of(1, annotations={marks.RESCAN: ""}), False),
        ("RUNNING", scan_of(0), False),
        ("PENDING", scan_of(0), True),
    ],
)
def test_only_a_run_that_started_after_the_request_answers_it(asked_in, now, expected):
    assert answers(now, scan_of(0, asked_in)) == expected
