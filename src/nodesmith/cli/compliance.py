"""`nodesmith compliance`."""

import typer

app = typer.Typer(help="Read scan results, and scan again.", no_args_is_help=True)
