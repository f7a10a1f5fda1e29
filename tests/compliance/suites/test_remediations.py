"""Remediations on a real API server."""

import json

import pytest
from prometheus_client import REGISTRY

from nodesmith.compliance import marks, metrics, names
from nodesmith.compliance.api import ComplianceCheckResult, ComplianceRemediation, ComplianceSuite
from nodesmith.compliance.controllers import remediation_fix
from nodesmith.compliance.remediation.roles import AGGREGATE_LABEL
from nodesmith.install.roles import grants, placed
from nodesmith.kube.apply import apply_all
from nodesmith.kube.core import ConfigMap, Secret
from nodesmith.kube.meta import Key
from nodesmith.runtime.permissions import Permission
from tests.compliance.suites.builders import check, config_map_fix, remediation, suite
from tests.support.builders import config_map_body

TAILORING = """<Tailoring xmlns="http://checklists.nist.gov/xccdf/1.2" id="t"><Profile id="p">
<set-value idref="xccdf_org.ssgproject.content_value_var_log_server">logs</set-value>
</Profile></Tailoring>"""


@pytest.fixture
def fix(namespace):
    return lambda name="target", **data: config_map_fix(name, namespace, **data)


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(remediation_fix, "POLL", remediation_fix.POLL / 50)


async def until_data(rig, name, **expected):
    await rig.until(ConfigMap, name, lambda found: found.data, expected)


async def test_what_a_fix_created_goes_when_it_is_taken_back(rig, fix):
    await rig.add(remediation("made", fix(a="1"), scan="scan"))
    await rig.until_state("made", "NotApplied")
    assert await rig.find(ConfigMap, "target") is None
    await rig.set_apply("made", True)
    await rig.until_state("made", "Applied")
    made = await rig.get(ConfigMap, "target")
    assert (made.data, made.metadata.labels) == ({"a": "1"}, {marks.SCAN_NAME: "scan"})
    assert marks.CREATED_BY_REMEDIATION in made.metadata.annotations
    await rig.check_restart_writes_nothing()
    series, labels = "remediation_status_total", {"name": "made", "state": "Applied"}
    assert REGISTRY.get_sample_value(metrics.PREFIX + series, labels) == 1

    await rig.stop()
    await rig.patch(ConfigMap, "target", data={"a": "drifted"})
    await rig.start()
    await until_data(rig, "target", a="1")
    await rig.set_apply("made", False)
    await rig.until_state("made", "NotApplied")
    assert await rig.find(ConfigMap, "target") is None


async def test_an_object_that_was_there_is_patched_and_never_deleted(rig, fix):
    await rig.client.create(ConfigMap, config_map_body("target", rig.namespace, a="0", b="0"))
    await rig.add(remediation("r", fix(a="1"), apply=True))
    await rig.until_state("r", "Applied")
    await rig.set_apply("r", False)
    await rig.until_state("r", "NotApplied")
    await until_data(rig, "target", a="1", b="0")


async def test_fixes_share_an_object_but_never_fight_over_it(rig, fix):
    await rig.add(remediation("one", fix(a="1"), apply=True))
    await rig.until_state("one", "Applied")
    await rig.add(
        remediation("two", fix(b="2"), apply=True),
        remediation("rival", fix(a="3"), apply=True),
        remediation("idle", fix(c="4")),
    )
    await rig.until_state("rival", "Error", "ComplianceRemediation one")
    await rig.until_state("idle", "NotApplied")
    await until_data(rig, "target", a="1", b="2")
    await rig.check_restart_writes_nothing()
    await rig.set_apply("one", False)
    await until_data(rig, "target", a="3", b="2")
    for name in ("two", "rival"):
        await rig.set_apply(name, False)
    await rig.until_gone(ConfigMap, "target")


async def test_siblings_toggle_together_even_while_no_operator_runs(rig, fix):
    family = ("s-bits-32", "s-bits-32-1", "s-bits-32-2")
    for name in family:
        await rig.add(remediation(name, fix(name), owner="ComplianceCheckResult/s-bits-32"))
    await rig.add(remediation("s-bits-64", fix(), owner="ComplianceCheckResult/s-bits-64"))
    await rig.set_apply(family[1], True)
    for name in family:
        await rig.until_state(name, "Applied")
    await rig.until_state("s-bits-64", "NotApplied")
    await rig.stop()
    await rig.set_apply(family[2], False)
    await rig.start()
    for name in family:
        await rig.until_gone(ConfigMap, name)


async def test_a_fix_waits_for_its_own_scans_check(idle_rig, fix):
    rig = idle_rig
    await rig.add(
        check("other-rule", "rule", "PASS", "other"),
        check("own-rule", "rule", "FAIL", "own"),
        remediation("r", fix(), apply=True, scan="own", annotations={marks.DEPENDS_ON: "rule"}),
    )
    await rig.start()
    waiting = await rig.until_state("r", "MissingDependencies", "rule to pass")
    assert marks.HAS_UNMET_DEPENDENCIES in waiting.metadata.labels
    assert await rig.find(ConfigMap, "target") is None
    await rig.patch(ComplianceCheckResult, "own-rule", status="PASS")
    applied = await rig.until_state("r", "Applied")
    assert marks.HAS_UNMET_DEPENDENCIES not in applied.metadata.labels
    await rig.stop()
    await rig.patch(ComplianceCheckResult, "own-rule", status="ERROR")
    await rig.start()
    await rig.check_restart_writes_nothing()
    await rig.until_state("r", "Applied")


async def test_a_fix_waits_for_an_object(rig, fix):
    needed = {"apiVersion": "v1", "kind": "ConfigMap", "name": "first", "namespace": rig.namespace}
    annotations = {marks.DEPENDS_ON_OBJECT: json.dumps([needed])}
    await rig.add(remediation("r", fix(), apply=True, annotations=annotations))
    await rig.until_state("r", "MissingDependencies", "first to exist")
    await rig.client.create(ConfigMap, config_map_body("first", rig.namespace))
    await rig.until_state("r", "Applied")


async def test_unset_and_required_values_need_review(rig, fix):
    required = {marks.VALUE_REQUIRED: "var-log-server"}
    await rig.add(
        suite("s", {"name": "scan", "profile": "p", "tailoringConfigMap": {"name": "t"}}),
        remediation("unset", fix("a"), apply=True, annotations={marks.UNSET_VALUE: "var-x"}),
        remediation("required", fix("b"), apply=True, scan="scan", annotations=required),
    )
    for name, value in (("unset", "var-x"), ("required", "var-log-server")):
        held = await rig.until_state(name, "NeedsReview", value)
        assert marks.HAS_UNSET_VALUE in held.metadata.labels
    assert [await rig.find(ConfigMap, name) for name in "ab"] == [None, None]
    data = {names.TAILORING_KEY: TAILORING}
    await rig.client.create(ConfigMap, config_map_body("tp-scan", rig.namespace, **data))
    await rig.finish_scan("scan")
    await rig.until_state("required", "Applied")
    await rig.annotate(ComplianceRemediation, "unset", marks.UNSET_VALUE, None)
    await rig.until_state("unset", "Applied")


async def test_an_outdated_fix_stays_until_the_suite_is_told_once(rig, fix):
    await rig.add(suite("s", "scan"), remediation("r", fix("old", a="1"), scan="scan", suite="s"))
    await rig.add(remediation("elsewhere", fix("other"), scan="scan", suite="another"))
    await rig.annotate(ComplianceSuite, "s", marks.APPLY_REMEDIATIONS)
    await rig.start_scan("scan")
    await rig.until_phase(ComplianceSuite, "s", "RUNNING")
    await rig.until_state("r", "NotApplied")
    await rig.finish_scan("scan")
    await rig.until_state("r", "Applied")
    await rig.until(ComplianceSuite, "s", lambda found: found.metadata.annotations, {})

    spec = {"outdated": {"object": fix("old", a="1")}, "current": {"object": fix("new", a="2")}}
    await rig.patch(ComplianceRemediation, "r", spec=spec)
    assert marks.OUTDATED in (await rig.until_state("r", "Outdated")).metadata.labels
    await until_data(rig, "old", a="1")
    await rig.check_restart_writes_nothing()
    await rig.annotate(ComplianceSuite, "s", marks.REMOVE_OUTDATED)
    assert marks.OUTDATED not in (await rig.until_state("r", "Applied")).metadata.labels
    await until_data(rig, "new", a="2")
    await rig.until_gone(ConfigMap, "old")
    await rig.until(ComplianceSuite, "s", lambda found: found.metadata.annotations, {})
    await rig.until_state("elsewhere", "NotApplied")


async def test_each_bad_fix_says_why_and_the_others_apply(rig, fix):
    machine_config = {"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig"}
    disguised = fix("disguised")
    disguised["metadata"]["annotations"] = {marks.CREATED_BY_REMEDIATION: ""}
    cases = {
        "nodes": (machine_config, {}, "Error", "no kind MachineConfig"),
        "optional": (machine_config, {marks.OPTIONAL: ""}, "NotApplied", "no kind MachineConfig"),
        "invalid": (fix(**{"a b": "1"}), {}, "Error", "cannot create ConfigMap"),
        "homeless": (fix() | {"metadata": {"name": "x"}}, {}, "Error", "metadata.namespace"),
        "empty": (None, {}, "Error", "spec.current.object"),
        "disguised": (disguised, {}, "Error", "may not set"),
        "garbled": (fix(), {marks.DEPENDS_ON_OBJECT: "{"}, "Error", "JSON list"),
        "newer": (fix(), {marks.IN_FORCE: '{"version": 2}'}, "Error", marks.IN_FORCE),
        "good": (fix("good"), {}, "Applied", ""),
    }
    await rig.add(suite("s", "scan", autoApplyRemediations=True))
    for name, (body, annotations, _, _) in cases.items():
        manifest = remediation(name, body, scan="scan", suite="s", annotations=annotations)
        await rig.add(manifest if body else manifest | {"spec": {"apply": False}})
    await rig.finish_scan("scan")
    for name, (_, _, state, cause) in cases.items():
        await rig.until(ComplianceRemediation, name, lambda found: found.spec.apply, True)
        await rig.until_state(name, state, cause)


async def test_a_refused_kind_names_the_cure_and_applies_once_granted(rig, fix):
    secret = fix() | {"kind": "Secret", "stringData": {"a": "1"}}
    await rig.add(remediation("r", secret, apply=True))
    refused = await rig.until_state("r", "Error", AGGREGATE_LABEL)
    assert f"Secret {rig.namespace}/target" in refused.status.error_message
    needs = placed([Permission(Secret.resource, ("get", "create", "patch"))], rig.namespace)
    await apply_all(rig.client, grants("more", Key("operator", rig.namespace), needs))
    await rig.until_state("r", "Applied")
    assert (await rig.get(Secret, "target")).data == {"a": b"1"}
    # The server stores `stringData` as `data`, which must not look like drift.
    await rig.check_restart_writes_nothing()


async def test_a_remediation_in_another_namespace_does_nothing(rig, fix):
    stray = remediation(f"stray-{rig.namespace}", fix("stray"), apply=True)
    stray["metadata"]["namespace"] = "default"
    created = await rig.client.create(ComplianceRemediation, stray)
    await rig.add(remediation("r", fix(), apply=True))
    await rig.until_state("r", "Applied")
    assert await rig.client.get(ComplianceRemediation, *created.key) == created
    assert await rig.find(ConfigMap, "stray") is None
    await rig.client.delete(ComplianceRemediation, created.key)
