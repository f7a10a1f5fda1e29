import base64
import bz2
import lzma
import random
import subprocess
import sys
from collections import Counter

import msgspec
import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.results import wire
from nodesmith.compliance.results.findings import Finding, Findings, Outcome
from nodesmith.errors import InputError
from nodesmith.kube.core import ConfigMap
from tests.support.samples import samples_of


def stored(outcome):
    return wire.from_config_map(msgspec.convert(wire.to_config_map(outcome), ConfigMap))


def read(results, *, is_packed=False):
    metadata = {"name": "a", "annotations": {marks.RESULT_COMPRESSED: ""} if is_packed else {}}
    body = {"metadata": metadata, "data": {"exit-code": "2", "results": results}}
    return wire.from_config_map(msgspec.convert(body, ConfigMap)).findings


def packed(data):
    return base64.b64encode(data).decode()


def noise(seed):
    return random.Random(seed).randbytes(100).hex()


@pytest.mark.parametrize(
    "outcome",
    [
        Outcome("unschedulable", node="a", error="no room"),
        Outcome("0", findings=Findings()),
        Outcome(
            "2",
            node="a",
            findings=Findings(
                {"r1": Finding("pass"), "r2": Finding("error", "<b> & é")}, {"v": " a\r\n", "e": ""}
            ),
            warnings="one\ntwo",
        ),
    ],
)
def test_an_outcome_comes_back_as_it_was(outcome):
    assert stored(outcome) == outcome


def test_texts_are_made_to_fit():
    findings = Findings({"r": Finding("error", "a\x00b")})
    outcome = stored(Outcome("2", findings=findings, warnings="é" * 9000))
    assert outcome.findings.rules["r"].message == "a b"
    assert len(outcome.warnings.encode()) <= wire.MAX_TEXT


def test_past_the_limit_reasons_go_first_and_then_it_is_an_error():
    wordy = {f"r{n}": Finding("error", noise(n)) for n in range(1000)}
    terse = stored(Outcome("2", findings=Findings(wordy)))
    assert terse.findings.rules == dict.fromkeys(wordy, Finding("error"))
    assert "reasons for single results are left out" in terse.warnings

    many = stored(Outcome("0", findings=Findings({noise(n): Finding("pass") for n in range(1000)})))
    assert (many.exit_code, many.findings) == ("1", None)
    assert "1000 rules and 0 values exceed 64 KiB" in many.error


def test_of_a_whole_report_only_the_result_counts_and_a_rules_worst():
    findings = read(
        '<arf><Profile><set-value idref="p">1</set-value></Profile><TestResult>'
        '<set-value idref="v">2</set-value>'
        + "".join(
            f'<rule-result idref="{rule}"><result>{result}</result></rule-result>'
            for rule, result in (("a", "pass"), ("a", "fail"), ("a", "pass"), ("b", "notselected"))
        )
        + "</TestResult></arf>"
    )
    assert findings == Findings({"a": Finding("fail")}, {"v": "2"})


def test_the_sample_result_is_read():
    sample = samples_of("compliance") / "content" / "xccdf-result.xml.xz"
    findings = read(lzma.decompress(sample.read_bytes()).decode())
    counts = Counter(finding.result for finding in findings.rules.values())
    assert (counts["pass"], counts["fail"], counts["error"], counts.total()) == (32, 193, 4, 235)


@pytest.mark.parametrize(
    ("results", "is_packed", "cause"),
    [
        ("é", True, "not bzip2 in base64"),
        (packed(b"plain"), True, "not bzip2 in base64"),
        (packed(bz2.compress(b"<a/>")[:-8]), True, "cut short"),
        (packed(bz2.compress(bytes(2**20 + 1))), True, "unpack to over 1 MiB"),
        ("<html/>", False, "no XCCDF TestResult"),
        ("<TestResult>", False, "not well-formed"),
        ("<a><rule-result><result>fine</result></rule-result></a>", False, "unknown result"),
    ],
    ids=range(7),
)
def test_unreadable_results_say_why(monkeypatch, results, is_packed, cause):
    monkeypatch.setattr(wire, "MAX_UNPACKED", 2**20)
    with pytest.raises(InputError, match=cause):
        read(results, is_packed=is_packed)


def test_an_outcome_without_findings_loads_no_xml_library():
    program = (
        "import sys; from nodesmith.compliance.results import wire;"
        "wire.to_config_map(wire.Outcome('unschedulable')); sys.exit('lxml' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
