"""A report as a document for other programs."""

import json

import msgspec

from nodesmith.compliance.report.junit import to_junit
from nodesmith.compliance.report.model import Report
from nodesmith.compliance.report.page import to_html
from nodesmith.compliance.report.sarif import to_sarif
from nodesmith.kube.manifests import dump_manifests


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False) + "\n"


def _yaml(report: Report) -> str:
    return dump_manifests([msgspec.to_builtins(report)])


def _sarif(report: Report) -> str:
    return _json(to_sarif(report))


FORMATS = {"json": _json, "yaml": _yaml, "sarif": _sarif, "junit": to_junit, "html": to_html}
