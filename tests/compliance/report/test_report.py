"""The report's model, its formats and its gate."""

import base64
import hashlib
import io
import json
import re

import lxml.etree
import lxml.html
import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import ComplianceCheckResult
from nodesmith.compliance.api.suite import ComplianceSuite, SuiteStatus
from nodesmith.compliance.report.build import ScanObjects, build_report
from nodesmith.compliance.report.formats import FORMATS
from nodesmith.compliance.report.gate import objections
from nodesmith.compliance.report.terminal import render
from nodesmith.compliance.results import history
from nodesmith.compliance.results.manifests import check_manifest
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.meta import ObjectMeta, controller_reference
from tests.support.results import STARTED, check_of, scan_of

BEFORE = [
    check_of("ssh_root", nodes={"PASS": ["n1", "n2", "n3"]}, severity="high"),
    check_of("umask", nodes={"FAIL": ["n1", "n2", "n3"]}),
]
AFTER = [
    check_of("banner", nodes={"FAIL": ["n1", "n2", "n3"]}, severity="low"),
    check_of("review", nodes={"MANUAL": ["n1", "n2", "n3"]}, warnings=("No D-Bus.",)),
    check_of(
        "ssh_root",
        nodes={"PASS": ["n1", "n3"], "FAIL": ["n2"]},
        severity="high",
        rationale="Root is no one.",
        annotations={f"{marks.CONTROL_PREFIX}NIST-800-53": "AC-6(2);IA-2"},
    ),
    check_of("umask", nodes={"PASS": ["n1", "n2", "n3"]}),
]


def objects_of(*runs, scan=None, skipped=()):
    """Return what is left after runs 0, 1 and so on, each a list of checks."""
    records, results = [], []
    for index, checks in enumerate(runs):
        records = history.with_run(records, scan_of(index), checks, skipped)
        results = [check_manifest(scan_of(index), check) for check in checks]
    scan = scan or scan_of(len(runs) - 1)
    metadata = ObjectMeta(name="h", owner_references=(controller_reference(scan),))
    return ScanObjects(
        scan,
        msgspec.convert(results, list[ComplianceCheckResult]),
        history=ConfigMap(metadata=metadata, data=history.to_data(records)),
    )


def report_of(*runs, **options):
    objects = objects_of(*runs, **options)
    return build_report(objects.scan, [objects], STARTED)


def table_of(report):
    return render(report, Console(file=io.StringIO(), width=200, color_system=None))


def test_the_table_puts_failures_first_with_their_nodes():
    assert table_of(report_of(BEFORE, AFTER, skipped=["n4"])) == (
        """\
Scan s, run 1
Profile xccdf_org.ssgproject.content_profile_default

STATUS        SEVERITY  RULE
INCONSISTENT  high      ssh-root
                          Title of ssh_root
                          FAIL on n2
                          PASS on 2 nodes
FAIL          low       banner
                          Title of banner
                          FAIL on n1, n2, n3
MANUAL        medium    review
                          Title of review
                          No D-Bus.
PASS          medium    umask

Changes since run 0
CHANGE     RULE      STATUS
regressed  ssh-root  PASS → INCONSISTENT; now fails on n2
fixed      umask     FAIL → PASS; no longer fails on n1, n2, n3
added      review    MANUAL
added      banner    FAIL; now fails on n1, n2, n3

Coverage: 3 of 4 nodes scanned; skipped: n4
Result: NON-COMPLIANT (1 FAIL, 1 INCONSISTENT, 1 MANUAL, 1 PASS)
"""
    )


def test_the_json_keys_are_stable():
    report = report_of(BEFORE, AFTER)
    found = json.loads(FORMATS["json"](report))
    (scan,) = found["scans"]
    assert found["version"] == 1
    assert " ".join(found) == "version kind name namespace generatedAt result error scans"
    assert " ".join(scan) == (
        "name type profile phase finished result error warnings run startedAt endedAt "
        "resultsRun previousRun coverage summary changes checks"
    )
    assert scan["coverage"] == {"scanned": 3, "skipped": 0, "skippedNames": []}
    assert " ".join(scan["changes"][0]) == (
        "kind id rule severity before after newlyFailing noLongerFailing"
    )
    check = scan["checks"][0]
    assert " ".join(check) == (
        "name id rule title status severity failing nodes warnings description rationale "
        "instructions controls remediations stale"
    )
    assert check["nodes"][0] == {"status": "FAIL", "count": 1, "names": ["n2"]}
    assert check["controls"] == {"NIST-800-53": ["AC-6(2)", "IA-2"]}
    assert yaml.safe_load(FORMATS["yaml"](report)) == found


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"FAIL": "ab"}, {"FAIL": "abc"}, None),
        ({"FAIL": "ab"}, {"MANUAL": "ab"}, ("changed", "", "ab")),
        ({"FAIL": "ab"}, {"FAIL": "a", "PASS": "b"}, ("changed", "", "b")),
        ({"FAIL": "a", "PASS": "b"}, {"FAIL": "b", "PASS": "a"}, ("changed", "b", "a")),
        ({"FAIL": "a", "PASS": "b"}, {"NOT-APPLICABLE": "a", "PASS": "b"}, ("changed", "", "a")),
        ({"FAIL": "a", "PASS": "b"}, {"PASS": "ab"}, ("fixed", "", "a")),
        ({"PASS": "ab"}, {"ERROR": "ab"}, ("regressed", "ab", "")),
        ({"FAIL": map(str, range(101))}, {"PASS": "a"}, ("fixed", "", "")),
        ({"FAIL": "a"}, None, ("removed", "", "")),
    ],
)
def test_what_counts_as_a_change(before, after, expected):
    runs = [[check_of("r", nodes=nodes)] if nodes else [] for nodes in (before, after)]
    found = [
        (change.kind, "".join(change.newly_failing), "".join(change.no_longer_failing))
        for change in report_of(*runs).scans[0].changes
    ]
    assert found == ([expected] if expected else [])


PASSING = check_of("p", "PASS")


@pytest.mark.parametrize(
    ("check", "threshold", "fails"),
    [
        (check_of("r", "FAIL"), "high", False),
        (check_of("r", "FAIL"), "medium", True),
        (check_of("r", "ERROR"), "low", True),
        (check_of("r", "MANUAL"), "info", False),
        (check_of("r", "FAIL", severity=""), "low", True),
        (check_of("r", "FAIL", severity="Critical"), "high", True),
        (check_of("r", nodes={"PASS": "a", "FAIL": "b"}), "medium", True),
        (check_of("r", nodes={"PASS": "a", "NOT-APPLICABLE": "b"}), "info", False),
        (check_of("r", "INCONSISTENT"), "medium", True),
    ],
)
def test_the_gate_weighs_severity(check, threshold, fails):
    assert bool(objections(report_of([PASSING, check]), threshold)) == fails


@pytest.mark.parametrize(
    ("scan", "checks", "reason"),
    [
        (scan_of(1, "RUNNING", "COMPLIANT"), [PASSING], "has not finished"),
        (
            scan_of(0, "DONE", "COMPLIANT", annotations={marks.RESCAN: ""}),
            [PASSING],
            "not finished",
        ),
        (scan_of(1, "DONE", "ERROR"), [PASSING], "ended with ERROR"),
        (scan_of(0, "DONE", "NON-COMPLIANT"), [], "results are gone"),
    ],
)
def test_a_scan_without_a_sound_result_passes_in_no_format(scan, checks, reason):
    report = report_of(checks, scan=scan)
    assert reason in objections(report, "high")[0]
    assert lxml.etree.fromstring(FORMATS["junit"](report).encode()).get("errors") == "1"
    (run,) = json.loads(FORMATS["sarif"](report))["runs"]
    assert (run["invocations"][0]["executionSuccessful"], "results" in run) == (False, False)


def test_earlier_checks_are_said_to_be_so_and_prove_nothing():
    report = report_of([PASSING], scan=scan_of(1, "DONE", "NOT-APPLICABLE"))
    assert report.scans[0].checks[0].stale
    assert "The checks are from run 0, not from run 1." in table_of(report)
    assert objections(report, "high") == ["nothing was checked: no rule passed or failed"]


def test_a_suite_has_its_gravest_scans_result_unless_it_is_invalid_itself():
    results = ("COMPLIANT", "NOT-APPLICABLE")
    scans = [objects_of([PASSING], scan=scan_of(0, "DONE", result)) for result in results]
    suite = ComplianceSuite(metadata=ObjectMeta(name="all"))
    report = build_report(suite, scans, STARTED)
    assert (report.result, objections(report, "info")) == ("NOT-APPLICABLE", [])
    status = SuiteStatus(result="ERROR", error_message="bad schedule")
    report = build_report(msgspec.structs.replace(suite, status=status), scans, STARTED)
    assert (report.result, len(objections(report, "high"))) == ("ERROR", 1)
    assert table_of(report).endswith("Suite all: ERROR\nbad schedule\n")


def test_junit_has_a_case_for_each_check():
    root = lxml.etree.fromstring(FORMATS["junit"](report_of(AFTER)).encode())
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == list("4201")
    assert "FAIL on n2" in root.findtext("testsuite/testcase[@name='ssh-root']/failure")


def test_sarif_has_a_result_for_each_failing_check():
    braces = check_of("json", "FAIL", title="Use {0} [here](x)", severity="low")
    log = json.loads(FORMATS["sarif"](report_of([*AFTER, braces])))
    (run,) = log["runs"]
    rules, results = run["tool"]["driver"]["rules"], run["results"]
    assert (log["version"], len(rules)) == ("2.1.0", 5)
    assert [result["level"] for result in results] == ["error", "note", "note"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in results)
    assert results[0]["locations"][0]["logicalLocations"] == [{"name": "n2", "kind": "resource"}]
    assert results[2]["message"] == {"text": "Use {{0}} [here] (x)"}


def test_the_page_loads_nothing_and_its_policy_admits_its_style():
    page = lxml.html.fromstring(FORMATS["html"](report_of(BEFORE, AFTER)))
    assert not list(page.iterlinks())
    digest = base64.b64encode(hashlib.sha256(page.findtext(".//style").encode()).digest()).decode()
    policy = page.find(".//meta[@http-equiv]").get("content")
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}'")
    assert "FAIL on n2" in page.find(".//summary").text_content()


_NASTY = st.lists(
    st.sampled_from(
        [*"\x00\x07\x1b\r\x7f\x9b\u202e\ufffe\"'&é", "<script>", "</style>", "]]>", "[/b]", "{{7}}"]
    ),
    min_size=1,
).map("".join)


@settings(max_examples=25)
@given(_NASTY)
def test_text_from_the_cluster_stays_text(text):
    def report_with(text):
        fields = dict.fromkeys(("title", "description", "rationale", "instructions"), f"x{text}")
        return report_of([check_of("r", nodes={"FAIL": [text]}, warnings=(text,), **fields)])

    def tags(report):
        return [element.tag for element in lxml.html.fromstring(FORMATS["html"](report)).iter()]

    report = report_with(text)
    for output in (table_of(report), *(write(report) for write in FORMATS.values())):
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", output)
    assert tags(report) == tags(report_with("plain"))
    (warning,) = report.scans[0].checks[0].warnings
    assert warning in table_of(report)
    assert warning in lxml.etree.fromstring(FORMATS["junit"](report).encode()).findtext(
        ".//failure"
    )
