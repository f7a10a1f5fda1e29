"""`nodesmith optimize backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.optimize_recommend import USAGE_HELP
from nodesmith.cli.output import Output, OutputFlag, table, write
from nodesmith.errors import InputError

if TYPE_CHECKING:
    from nodesmith.kube.meta import Json
    from nodesmith.optimize.backtest.replay import Backtest, Score


def backtest(
    usage: Annotated[str, typer.Option(metavar="FILE.csv", help=USAGE_HELP)],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Also draw the result here.")
    ] = None,
    output: OutputFlag = Output.TABLE,
) -> None:
    """Replay a history against our estimator, VPA's and KRR's. It takes 9 days or more."""
    from nodesmith.optimize.backtest.plot import to_svg
    from nodesmith.optimize.backtest.replay import replay
    from nodesmith.optimize.usage_csv import read_usage

    if plot and plot.suffix.lower() != ".svg":
        raise typer.BadParameter("the plot is SVG, so end its name in .svg", param_hint="--plot")
    found = replay(read_usage(usage))
    write(output, _report(found), [_table(found)])
    if output == Output.TABLE:
        typer.echo(f"Workloads: {found.workloads}. Workload-days: {found.workload_days}.", err=True)
    if plot:
        try:
            plot.write_text(to_svg(found), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {plot}: {error.strerror}") from error


def _report(found: "Backtest") -> "Json":
    def figures(score: "Score", key: str) -> "Json":
        shares = {"overShare": score.over_share, "shortShare": score.short_share}
        return {key: round(score.reserved), "over": score.over, **shares}

    estimators = [
        {
            "name": name,
            "cpu": figures(cpu, "millis"),
            "memory": figures(found.memory[name], "bytes"),
        }
        for name, cpu in found.cpu.items()
    ]
    return {
        "workloads": found.workloads,
        "workloadDays": found.workload_days,
        "estimators": estimators,
    }


def _table(found: "Backtest") -> str:
    rows = (
        (
            name,
            f"{cpu.reserved / 1000:.1f}",
            f"{cpu.over_share:.2%}",
            f"{cpu.short_share:.2%}",
            f"{memory.reserved / 2**30:.1f}",
            str(memory.over),
            f"{memory.short_share:.2%}",
        )
        for (name, cpu), memory in zip(found.cpu.items(), found.memory.values(), strict=True)
    )
    return table(("ESTIMATOR", "CORES", "OVER", "SHORT", "GIB", "DAYS OVER", "SHORT"), rows)
