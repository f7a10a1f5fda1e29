"""A report as SARIF 2.1.0: a run for each scan, and a result for each failing check."""

import hashlib
from datetime import UTC, datetime
from urllib.parse import quote

from nodesmith import __version__
from nodesmith.compliance.report import wording
from nodesmith.compliance.report.changes import FAILING
from nodesmith.compliance.report.gate import fault
from nodesmith.compliance.report.model import CheckReport, Report, ScanReport
from nodesmith.compliance.report.severity import rank
from nodesmith.kube.meta import Json

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

# By the rank of a severity. The scores are the ones by which code scanning sorts alerts.
_LEVELS = ("note", "note", "warning", "error")
_SCORES = ("1.0", "3.0", "5.5", "8.0")


def to_sarif(report: Report) -> Json:
    runs = [_run(report, scan) for scan in report.scans]
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": runs}


def _run(report: Report, scan: ScanReport) -> Json:
    rules = {check.id: _rule(check) for check in scan.checks}
    places = {rule: place for place, rule in enumerate(rules)}
    results = [
        _result(report, scan, check) | {"ruleIndex": places[check.id]}
        for check in scan.checks
        if check.failing
    ]
    return {
        "tool": {
            "driver": {"name": "nodesmith", "version": __version__, "rules": [*rules.values()]}
        },
        "automationDetails": {"id": f"{report.namespace}/{scan.name}/{scan.run}"},
        "invocations": [_invocation(report, scan)],
        # An empty list would say that all is well, and close every open alert.
        **({"results": results} if results or not fault(scan) else {}),
        "properties": {"result": scan.result, "profile": scan.profile, "summary": scan.summary},
    }


def _invocation(report: Report, scan: ScanReport) -> Json:
    errors = [text for text in (report.error, fault(scan) and f"The scan {fault(scan)}") if text]
    is_partial = scan.coverage and scan.coverage.skipped
    warnings = [*wording.caveats(scan), *([wording.coverage(scan)] if is_partial else [])]
    times = {"startTimeUtc": scan.started_at, "endTimeUtc": scan.ended_at}
    return {
        "executionSuccessful": not errors,
        **{name: _time(time) for name, time in times.items() if time},
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)}
            for level, texts in (("error", errors), ("warning", warnings))
            for text in texts
        ],
    }


def _rule(check: CheckReport) -> Json:
    title = check.title or check.rule
    advice = "\n\n".join(filter(None, (check.rationale, check.instructions)))
    controls = (f"{name}:{each}" for name, ids in check.controls.items() for each in ids)
    return {
        "id": check.id,
        "shortDescription": _message(title),
        "fullDescription": _message(check.description or title),
        "help": _message(advice or check.description or title),
        "defaultConfiguration": {"level": _LEVELS[rank(check.severity)]},
        "properties": {
            "security-severity": _SCORES[rank(check.severity)],
            "tags": ["security", "compliance"],
            "controls": list(controls),
        },
    }


def _result(report: Report, scan: ScanReport, check: CheckReport) -> Json:
    nodes = [name for group in check.nodes if group.status in FAILING for name in group.names]
    path = "/".join(quote(step, safe="") for step in (report.namespace, scan.name, check.rule))
    identity = f"{report.namespace}/{scan.name}/{check.id}"
    return {
        "ruleId": check.id,
        "level": _LEVELS[rank(check.severity)],
        "message": _message(wording.explanation(check)),
        "locations": [
            {
                # There is no file, but viewers drop a result that names none.
                "physicalLocation": {"artifactLocation": {"uri": path}, "region": {"startLine": 1}},
                "logicalLocations": [{"name": name, "kind": "resource"} for name in nodes],
            }
        ],
        "partialFingerprints": {"check/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "properties": {"status": check.status, "severity": check.severity},
    }


def _message(text: str) -> Json:
    """In SARIF's plain text, `{0}` is a placeholder and `[text](target)` a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
