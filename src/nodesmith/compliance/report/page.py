"""A report as one HTML page, which runs no script and loads nothing."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from nodesmith import __version__
from nodesmith.compliance.report import wording
from nodesmith.compliance.report.model import Report


def to_html(report: Report) -> str:
    folder = files("nodesmith.compliance.report")
    style = (folder / "page.css").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((folder / "page.html").read_text(encoding="utf-8"))
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    page = template.render(
        report=report, wording=wording, version=__version__, style=style, style_digest=digest
    )
    return f"{page}\n"
