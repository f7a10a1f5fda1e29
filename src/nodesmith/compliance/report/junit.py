"""A report as JUnit XML: a test suite for each scan, and a test case for each check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nodesmith.compliance.api.results import CheckStatus
from nodesmith.compliance.report import wording
from nodesmith.compliance.report.gate import fault
from nodesmith.compliance.report.model import CheckReport, Report, ScanReport

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(report: Report) -> str:
    root = Element("testsuites", name=report.name)
    if report.error:
        suite = SubElement(root, "testsuite", name=report.name)
        _add_error(suite, report.name, "suite", report.error)
    for scan in report.scans:
        _add_suite(root, scan)
    for counted in (root, *root):
        for attribute, tag in _COUNTED.items():
            counted.set(attribute, str(sum(1 for _ in counted.iter(tag))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_suite(root: Element, scan: ScanReport) -> None:
    suite = SubElement(root, "testsuite", name=scan.name)
    if scan.started_at:
        suite.set("timestamp", f"{scan.started_at:%Y-%m-%dT%H:%M:%S}")
    if scan.started_at and scan.ended_at:
        suite.set("time", f"{(scan.ended_at - scan.started_at).total_seconds():.0f}")
    properties = SubElement(suite, "properties")
    for name, value in (("result", scan.result), ("profile", scan.profile), ("run", scan.run)):
        SubElement(properties, "property", name=name, value=str(value))
    if reason := fault(scan):
        _add_error(suite, scan.name, "scan", f"The scan {reason}")
    for check in scan.checks:
        _add_case(suite, scan, check)
    if notes := [note for note in (wording.coverage(scan), *wording.caveats(scan)) if note]:
        SubElement(suite, "system-out").text = "\n".join(notes)


def _add_error(suite: Element, owner: str, name: str, message: str) -> None:
    SubElement(SubElement(suite, "testcase", classname=owner, name=name), "error", message=message)


def _add_case(suite: Element, scan: ScanReport, check: CheckReport) -> None:
    case = SubElement(suite, "testcase", classname=scan.name, name=check.rule)
    if check.failing:
        tag = "error" if check.status == CheckStatus.ERROR else "failure"
        outcome = SubElement(case, tag, message=check.title or check.rule, type=check.severity)
        paragraphs = (wording.explanation(check), check.rationale, check.instructions)
        outcome.text = "\n\n".join(filter(None, paragraphs))
    elif CheckStatus.PASS not in (check.status, *(group.status for group in check.nodes)):
        SubElement(case, "skipped", message=check.status).text = wording.explanation(check)
