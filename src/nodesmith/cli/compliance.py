"""`nodesmith compliance`."""

import atexit
import gc

import typer

from nodesmith.cli import (
    compliance_aggregator,
    compliance_cel,
    compliance_export,
    compliance_parser,
    compliance_report,
    compliance_scanner,
)

app = typer.Typer(help="Read scan results, and scan again.", no_args_is_help=True)
app.command()(compliance_report.report)
app.command()(compliance_report.rescan)
app.command(rich_help_panel="Run in pods")(compliance_aggregator.aggregate)
app.command(rich_help_panel="Run in pods")(compliance_export.export_server)
app.command(rich_help_panel="Run in pods")(compliance_cel.scan_cel)
app.command(rich_help_panel="Run in pods")(compliance_scanner.scan_openscap)
app.command(rich_help_panel="Run in pods")(compliance_scanner.result_server)
app.command(rich_help_panel="Run in pods")(compliance_parser.parse)


@app.callback()
def _collect_less() -> None:
    """These processes are brief, and most of their objects are modules that last until the end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
