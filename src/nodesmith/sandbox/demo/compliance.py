"""The demo's part on compliance. Its scans run while other parts are told."""

from msgspec.structs import replace

from nodesmith.compliance.api.scan import ComplianceScan, Result
from nodesmith.compliance.report import wording
from nodesmith.compliance.report.build import is_finished
from nodesmith.compliance.report.model import CheckReport, Report
from nodesmith.compliance.report.rescan import answers, request_rescan
from nodesmith.compliance.report.subject import read_report
from nodesmith.compliance.report.terminal import render
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.core import ROLE_LABEL_PREFIX, Node
from nodesmith.kube.meta import Key
from nodesmith.sandbox.demo.machines import pool
from nodesmith.sandbox.demo.stage import Stage
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.standins.debian import SSHD_CONFIG

NAMESPACE = ComplianceSettings().namespace
NODE_SCAN = "workers"
BASELINE_SCAN = "kubernetes-baseline"
RULE = "sshd-disable-root-login"
_WORKER = {f"{ROLE_LABEL_PREFIX}worker": ""}
_FAILURES_SHOWN = 3


async def start_node_scan(stage: Stage) -> None:
    stage.narrator.step("Giving the pool general the role worker, and starting to scan it")
    for machine in pool(stage, "general"):
        patch = {"metadata": {"labels": _WORKER}}
        await stage.sandbox.client.patch(Node, Key(machine.node_name), patch)
    _set_root_login(stage, "no", "yes")
    stage.narrator.say(f"{_careless_node(stage)} lets root log in over SSH.")
    await stage.apply_examples("compliance/node-scan.yaml")


async def show_finding_and_fix(stage: Stage) -> None:
    node, scan = _careless_node(stage), await _until_finished(stage, NODE_SCAN)
    stage.narrator.step("The real OpenSCAP has scanned each node's files")
    check = await _show_rule(stage, scan)
    if [group.names for group in check.nodes if group.status == "FAIL"] != [(node,)]:
        raise SandboxError(f"{RULE} should have failed on {node} alone: {check.nodes}")

    stage.narrator.step(f"Fixing /{SSHD_CONFIG} on {node}, and scanning again")
    _set_root_login(stage, "yes", "no")
    [asked] = await request_rescan(stage.sandbox.client, scan)
    check = await _show_rule(stage, await _until_finished(stage, NODE_SCAN, asked))
    if check.status != "PASS":
        raise SandboxError(f"{RULE} should pass after the fix, and is {check.status}")


async def start_baseline(stage: Stage) -> None:
    stage.narrator.step("Starting to check the cluster itself, with rules in CEL")
    await stage.apply_examples("compliance/binding.yaml")


async def show_baseline(stage: Stage) -> None:
    [scan] = (await _read(stage, await _until_finished(stage, BASELINE_SCAN))).scans
    stage.narrator.step(f"The cluster is {scan.result}: {wording.totals(scan)}")
    failures = [check for check in scan.checks if check.failing][:_FAILURES_SHOWN]
    stage.narrator.table(
        ("SEVERITY", "THE WORST FAILURES"), [(each.severity, each.title) for each in failures]
    )


def _careless_node(stage: Stage) -> str:
    return pool(stage, "general")[-1].node_name


def _set_root_login(stage: Stage, old: str, new: str) -> None:
    file = stage.sandbox.nodes[_careless_node(stage)].host / SSHD_CONFIG
    file.write_text(file.read_text().replace(f"PermitRootLogin {old}", f"PermitRootLogin {new}"))


async def _until_finished(
    stage: Stage, name: str, asked: ComplianceScan | None = None
) -> ComplianceScan:
    def has_finished() -> bool:
        scan = stage.view.get(ComplianceScan, name, NAMESPACE)
        return bool(scan and (answers(scan, asked) if asked else is_finished(scan)))

    await stage.until(f"the scan {name} is done", has_finished)
    return await stage.sandbox.client.get(ComplianceScan, name, NAMESPACE)


async def _read(stage: Stage, scan: ComplianceScan) -> Report:
    if scan.status.result == Result.ERROR:
        raise SandboxError(f"the scan {scan.name} failed: {scan.status.error_message}")
    return await read_report(stage.sandbox.client, scan)


async def _show_rule(stage: Stage, scan: ComplianceScan) -> CheckReport:
    report = await _read(stage, scan)
    [whole] = report.scans
    checks = tuple(check for check in whole.checks if check.rule == RULE)
    if not checks:
        raise SandboxError(f"the scan {scan.name} is {whole.result}, with no verdict on {RULE}")
    narrator = stage.narrator
    narrator.say(f"$ nodesmith compliance report {scan.name}    # an excerpt")
    excerpt = replace(report, scans=(replace(whole, checks=checks, warnings=(), error=""),))
    narrator.quote(lambda console: render(excerpt, console))
    return checks[0]
