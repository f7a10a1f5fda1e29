"""The `nodesmith` command. Each subcommand imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

from nodesmith import __version__
from nodesmith.cli import (
    agent,
    compat,
    compliance,
    demo,
    doctor,
    explain,
    gate,
    install,
    operator,
    optimize,
    pause,
    plan,
    rollout,
    sandbox,
    snapshot,
    status,
    ui,
)
from nodesmith.cli.output import tell
from nodesmith.cli.startup import collect_less
from nodesmith.errors import NodesmithError

app = typer.Typer(
    no_args_is_help=True,
    # Its tracebacks can show local variables, which may hold secrets.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(doctor.doctor)
app.command()(explain.explain)
app.command()(install.install)
app.command()(install.uninstall)
app.command(hidden=True)(install.check_rollback)
app.command()(operator.operator)
app.command()(pause.pause)
app.command()(pause.resume)
app.command()(plan.plan)
app.command()(gate.release)
app.command()(snapshot.snapshot)
app.command()(status.status)
app.command()(ui.ui)
app.add_typer(agent.app, name="agent")
app.add_typer(compat.app, name="compat")
app.add_typer(compliance.app, name="compliance")
app.add_typer(optimize.app, name="optimize")
app.add_typer(rollout.app, name="rollout")
app.add_typer(sandbox.app, name="sandbox")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"nodesmith {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """One Kubernetes operator for a node's whole life."""


def main() -> None:
    """Exit with 0 on success, 1 on failure and 2 on wrong usage."""
    collect_less()
    try:
        app(prog_name="nodesmith")
    except NodesmithError as error:
        tell(f"error: {error}")
        sys.exit(1)
