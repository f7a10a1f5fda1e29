"""`nodesmith optimize`."""

import typer

from nodesmith.cli import (
    optimize_approve,
    optimize_backtest,
    optimize_consolidate,
    optimize_recommend,
)

app = typer.Typer(help="Right-size containers, and free nodes.", no_args_is_help=True)
app.command()(optimize_recommend.recommend)
app.command()(optimize_backtest.backtest)
app.command()(optimize_consolidate.consolidate)
app.command()(optimize_approve.approve)
