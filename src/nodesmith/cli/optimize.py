"""`nodesmith optimize`."""

import typer

app = typer.Typer(help="Right-size containers, and free nodes.", no_args_is_help=True)
