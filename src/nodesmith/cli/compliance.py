"""`nodesmith compliance`."""

import typer

from nodesmith.cli import (
    compliance_aggregator,
    compliance_cel,
    compliance_export,
    compliance_parser,
    compliance_report,
    compliance_scanner,
)
from nodesmith.cli.startup import log_without_rich

app = typer.Typer(
    help="Read scan results, and scan again.", no_args_is_help=True, callback=log_without_rich
)
app.command()(compliance_report.report)
app.command()(compliance_report.rescan)
app.command(rich_help_panel="Run in pods")(compliance_aggregator.aggregate)
app.command(rich_help_panel="Run in pods")(compliance_export.export_server)
app.command(rich_help_panel="Run in pods")(compliance_cel.scan_cel)
app.command(rich_help_panel="Run in pods")(compliance_scanner.scan_openscap)
app.command(rich_help_panel="Run in pods")(compliance_scanner.result_server)
app.command(rich_help_panel="Run in pods")(compliance_parser.parse)
