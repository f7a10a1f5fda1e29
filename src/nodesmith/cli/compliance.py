"""`nodesmith compliance`."""

import typer

from nodesmith.cli import compliance_aggregator

app = typer.Typer(help="Read scan results, and scan again.", no_args_is_help=True)
app.command(rich_help_panel="Run in pods")(compliance_aggregator.aggregate)
