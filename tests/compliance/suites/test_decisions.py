import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nodesmith.compliance import api, marks
from nodesmith.compliance.api import ComplianceSuite, ScanSettingBinding
from nodesmith.compliance.remediation.bodies import clashes, holds
from nodesmith.compliance.selection import selects
from nodesmith.compliance.suites.binding import decide_binding, default_setting
from nodesmith.compliance.suites.suite import decide_suite
from nodesmith.compliance.suites.summary import summarise
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.snapshot import Snapshot
from tests.compliance.suites.builders import (
    binding,
    bundle,
    manifest,
    profile,
    setting,
    suite,
    tailored,
)
from tests.support.builders import build, node

ROLE = "node-role.kubernetes.io/"
NOON = datetime(2026, 1, 10, 12, tzinfo=UTC)
CONTENT = (
    bundle(),
    bundle("new", "PENDING"),
    profile(),
    profile("os-api", "Platform"),
    profile("new-one"),
    profile("kubernetes-baseline", "Platform", scanner="CEL"),
)


def view_of(*manifests, namespace="ns"):
    return Snapshot(
        build(getattr(api, m["kind"]), m | {"metadata": m["metadata"] | {"namespace": namespace}})
        for m in manifests
    )


def bound(*profiles, given=(), **fields):
    view = view_of(*CONTENT, *given, setting(**fields), binding("b", *profiles))
    return decide_binding(view, view.get(ScanSettingBinding, "b", "ns"))


def scan(name, phase="DONE", result="COMPLIANT", *, annotations=None, spec=None, **status):
    return manifest(
        "ComplianceScan",
        name,
        owner="ComplianceSuite/s",
        labels={marks.SUITE: "s"},
        annotations=annotations,
        spec=spec or {},
        status={"phase": phase, "result": result, **status},
    )


def decided(*manifests):
    view = view_of(*manifests)
    subject = view.get(ComplianceSuite, "s", "ns")
    decision = decide_suite(view, subject, NOON)
    return decision, summarise(subject, decision)


@pytest.mark.parametrize(
    ("selector", "labels", "expected"),
    [
        ({}, {}, True),
        ({}, {"kubernetes.io/os": "windows"}, False),
        ({"kubernetes.io/os": "windows"}, {"kubernetes.io/os": "windows"}, False),
        ({f"{ROLE}worker": ""}, {f"{ROLE}worker": "true"}, True),
        ({f"{ROLE}worker": ""}, {}, False),
        ({f"{ROLE}worker": "a"}, {f"{ROLE}worker": "b"}, False),
        ({f"{ROLE}master": ""}, {f"{ROLE}control-plane": ""}, True),
        ({f"{ROLE}control-plane": ""}, {f"{ROLE}master": ""}, False),
        ({"zone": ""}, {"zone": "a"}, False),
    ],
)
def test_which_nodes_a_selector_means(selector, labels, expected):
    assert selects(selector, node(labels=labels)) is expected


def test_a_node_profile_is_scanned_per_role_and_a_platform_profile_once():
    decision = bound("os-strict", "os-api", "os-api", roles=["worker", "GPU"], debug=True)
    assert [(s.name, s.scan_type, s.profile, s.node_selector) for s in decision.suite.scans] == [
        ("os-strict-worker", "Node", "xccdf_strict", {f"{ROLE}worker": ""}),
        ("os-strict-gpu", "Node", "xccdf_strict", {f"{ROLE}GPU": ""}),
        ("os-api", "Platform", "xccdf_api", {}),
    ]
    assert {(s.content, s.content_image, s.debug) for s in decision.suite.scans} == {
        ("os-ds.xml", "images.test/os", True)
    }


def test_all_roles_give_one_scan_which_keeps_an_inherited_name():
    assert [(s.name, s.node_selector) for s in bound("os-strict").suite.scans] == [
        ("os-strict-all", {})
    ]
    inherited = suite("b", "os-strict-a-all")
    inherited["metadata"] = manifest("", "b", owner="ScanSettingBinding/b")["metadata"]
    assert bound("os-strict", given=[inherited]).suite.scans[0].name == "os-strict-a-all"


def test_without_roles_only_the_platform_is_scanned():
    decision = bound("os-strict", "os-api", roles=[])
    assert [s.name for s in decision.suite.scans] == ["os-api"]
    assert decision.roleless.name == "default"


def test_the_example_gives_a_cel_scan_without_content():
    namespace = "openshift-compliance"
    example = Path(__file__).parents[3] / "examples/compliance/binding.yaml"
    profiles = view_of(*CONTENT, namespace=namespace).list(api.Profile)
    view = Snapshot([*read_manifests([str(example)]), *profiles, default_setting(namespace)])
    [subject] = view.list(ScanSettingBinding)
    spec = decide_binding(view, subject).suite
    [only] = spec.scans
    assert (only.name, only.profile) == ("kubernetes-baseline", "kubernetes-baseline")
    assert (only.scanner_type, only.scan_type) == ("CEL", "Platform")
    assert (only.content, only.content_image, spec.schedule) == ("", "", "0 1 * * *")


CUSTOM = [{"kind": "CustomRule", "name": "mine", "rationale": "ours"}]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (tailored("t", extends="os-strict"), ("t-all", "xccdf_t", "os-ds.xml", "t-tp")),
        (tailored("t", owner="ProfileBundle/os"), ("t", "xccdf_t", "os-ds.xml", "t-tp")),
        (
            tailored("t-node", owner="ProfileBundle/os"),
            ("t-node-all", "xccdf_t-node", "os-ds.xml", "t-node-tp"),
        ),
        (tailored("t", extends="kubernetes-baseline"), ("t", "t", "", None)),
        (tailored("t", enableRules=CUSTOM), ("t", "t", "", None)),
    ],
)
def test_tailored_profiles(given, expected):
    [only] = bound(f"TailoredProfile/{given['metadata']['name']}", given=[given]).suite.scans
    tailoring = only.tailoring_config_map
    assert (only.name, only.profile, only.content, tailoring and tailoring.name) == expected
    assert (only.scanner_type == "CEL") == (tailoring is None)


@pytest.mark.parametrize(
    ("profiles", "fields", "phase", "cause"),
    [
        (["absent"], {}, "PENDING", "no Profile 'absent'"),
        (["os-api"], {"name": "other"}, "PENDING", "no ScanSetting 'default'"),
        (["new-one"], {}, "PENDING", "ProfileBundle new"),
        (["TailoredProfile/t"], {"given": [tailored("t", "PENDING")]}, "PENDING", "not READY"),
        (["TailoredProfile/t"], {"given": [tailored("t", "ERROR")]}, "INVALID", "no rule"),
        (["kubernetes-baseline"], {"given": [tailored("kubernetes-baseline")]}, "INVALID", "hides"),
        (["Rule/x"], {}, "INVALID", "not Rule"),
        ([], {}, "INVALID", "at least one"),
        (["os-api"], {"roles": ["@all", "worker"]}, "INVALID", "stand alone"),
        (["os-api"], {"roles": ["a_b"]}, "INVALID", "'a_b' is not a role"),
        (["os-api"], {"roles": ["a-"]}, "INVALID", "not a role"),
        (["os-api"], {"roles": ["a" * 40]}, "INVALID", "not a role"),
        (["os-strict"], {"roles": ["a", "A"]}, "INVALID", "os-strict-a"),
        (["os-" + "a" * 60], {"given": [profile("os-" + "a" * 60)]}, "INVALID", "up to 63"),
        (["os-api"], {"given": [suite("b")]}, "INVALID", "not this binding's"),
        (["os-api"], {"given": [suite("x", "os-api")]}, "INVALID", "taken by ComplianceSuite x"),
        (["os-api"], {"given": [manifest("ComplianceScan", "os-api")]}, "INVALID", "no suite"),
        (["os-api"], {"suspend": True}, "SUSPENDED", "suspend"),
    ],
)
def test_a_binding_that_makes_no_suite_says_why(profiles, fields, phase, cause):
    decision = bound(*profiles, **fields)
    assert (decision.phase, decision.suite) == (phase, None)
    assert cause in decision.reason


@pytest.mark.parametrize(
    ("scans", "expected"),
    [
        ([scan("a"), scan("b")], ("DONE", "COMPLIANT", "Done")),
        ([scan("a"), scan("b", result="NOT-APPLICABLE")], ("DONE", "NOT-APPLICABLE", "Done")),
        (
            [scan("a", result="NON-COMPLIANT"), scan("b", result="INCONSISTENT")],
            ("DONE", "INCONSISTENT", "Done"),
        ),
        (
            [scan("a", result="ERROR"), scan("b", "RUNNING", "NOT-AVAILABLE")],
            ("RUNNING", "NOT-AVAILABLE", "Processing"),
        ),
        ([scan("a")], ("PENDING", "NOT-AVAILABLE", "Pending")),
        ([scan("a"), scan("b", "", "")], ("PENDING", "NOT-AVAILABLE", "Pending")),
        (
            [scan("a"), scan("b", result="ERROR", annotations={marks.RESCAN: ""})],
            ("PENDING", "NOT-AVAILABLE", "Pending"),
        ),
        ([scan("a"), manifest("ComplianceScan", "b")], ("DONE", "ERROR", "Invalid")),
    ],
)
def test_a_suite_has_the_earliest_phase_and_the_gravest_result(scans, expected):
    _, status = decided(suite("s", "a", "b"), *scans)
    assert (status.phase, status.result, status.conditions[0].reason) == expected


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        (suite("s", "b", schedule="often"), "spec.schedule"),
        (suite("s", "b", "b"), "twice"),
        (suite("s", ""), "cannot name a scan"),
    ],
)
def test_an_invalid_suite_touches_no_scan(subject, cause):
    decision, status = decided(subject, scan("a"))
    assert (decision.create, decision.patch, decision.delete) == ([], {}, [])
    assert (status.phase, status.result) == ("DONE", "ERROR")
    assert cause in status.error_message


def test_what_others_fill_in_is_no_difference():
    storage = {"size": "1Gi", "pvAccessModes": ["ReadWriteOnce"]}
    filled = scan("a", spec={"scanType": "Node", "rawResultStorage": storage})
    assert decided(suite("s", "a"), filled)[0].patch == {}


def test_scans_carry_their_profiles_id():
    entries = [
        {"name": "a", "profile": "xccdf_strict", "content": "os-ds.xml"},
        {"name": "b", "profile": "xccdf_strict", "content": "other-ds.xml"},
        {"name": "c", "profile": "kubernetes-baseline", "scannerType": "CEL"},
        {"name": "d", "profile": "xccdf_t", "tailoringConfigMap": {"name": "t-tp"}},
        {"name": "e", "profile": "mine", "scannerType": "CEL"},
    ]
    decision, _ = decided(suite("s", *entries), *CONTENT, tailored("mine"))
    assert [each.metadata.labels[marks.PROFILE_GUID] for each in decision.create] == [
        "guid-os-strict",
        "",
        "guid-kubernetes-baseline",
        str(uuid.uuid5(uuid.NAMESPACE_DNS, "xccdf_t")),
        str(uuid.uuid5(uuid.NAMESPACE_DNS, "xccdf_compliance.openshift.io_profile_mine")),
    ]


def hours_ago(hours):
    return (NOON - timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("phase", "started", "asked", "suspend", "is_due"),
    [
        ("DONE", 12, None, False, True),
        ("DONE", 200, None, False, True),
        ("DONE", 10, None, False, False),
        ("DONE", 200, hours_ago(11), False, False),
        ("DONE", 200, hours_ago(35), False, True),
        ("DONE", 12, "yesterday", False, True),
        ("DONE", 12, "2026-01-10", False, True),
        ("DONE", 12, None, True, False),
        ("RUNNING", 12, None, False, False),
    ],
)
def test_a_tick_is_due_until_a_run_has_served_it(phase, started, asked, suspend, is_due):
    annotations = {marks.SCHEDULED: asked} if asked else {}
    decision, _ = decided(
        suite("s", "a", schedule="0 1 * * *", suspend=suspend),
        scan("a", phase, startTimestamp=hours_ago(started), annotations=annotations),
    )
    request = {"metadata": {"annotations": {marks.RESCAN: "", marks.SCHEDULED: NOON.isoformat()}}}
    assert decision.patch == ({"a": request} if is_due else {})
    is_waiting = phase == "DONE" and not (is_due or suspend)
    assert decision.ticks == [NOON + timedelta(hours=13)] * is_waiting


@pytest.mark.parametrize(
    ("live", "fix", "expected"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}, True),
        ({}, {"port": 0}, False),
        ({}, {"anonymous": {"enabled": False}}, False),
        ({"on": 1}, {"on": True}, False),
        ({"a": 1}, {"a": None}, False),
        ({}, {"a": None}, True),
        ({"list": [{"a": 1, "b": 2}]}, {"list": [{"a": 1}]}, False),
        ({}, {"spec": {"old": {}}}, False),
    ],
)
def test_whether_an_object_has_a_fix(live, fix, expected):
    assert holds(live, fix) is expected


def test_fixes_clash_only_over_the_same_field():
    assert clashes({"a": {"b": [1]}}, {"a": {"b": [2]}})
    assert not clashes({"a": {"b": 1, "c": 1}}, {"a": {"b": 1, "d": 2}})
