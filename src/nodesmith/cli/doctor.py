"""`nodesmith doctor`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.install_options import (
    Home,
    Name,
    TargetContext,
    TargetKubeconfig,
    install_options,
    settings_in,
    target_access,
)
from nodesmith.cli.options import (
    Kubeconfig,
    KubeContext,
    Only,
    areas_named,
    connect,
    timeout_seconds,
)
from nodesmith.cli.output import Output, OutputFlag, wants_colour, write

if TYPE_CHECKING:
    from nodesmith.install.doctor.model import Report


def doctor(
    only: Only = None,
    name: Name = "nodesmith",
    namespace: Home = "nodesmith",
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Before installing: the settings to come.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 on a warning or an unknown, too.")
    ] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for a Lease's renewal.")
    ] = "30s",
    output: OutputFlag = Output.TABLE,
    target_kubeconfig: TargetKubeconfig = None,
    target_context: TargetContext = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Check the cluster before installing, or the installation after. Changes nothing."""
    from nodesmith.install.doctor.examination import examine
    from nodesmith.install.doctor.model import Status
    from nodesmith.install.doctor.text import render

    areas, settings = areas_named(only), settings_in(config)
    options = install_options(name=name, namespace=namespace, areas=areas, settings=settings)
    seconds, access = timeout_seconds(timeout), target_access(target_kubeconfig, target_context)

    async def run() -> "Report":
        async with connect(kubeconfig, context) as client, access as target:
            there = target.client if target else None
            return await examine(client, options, there, seconds, has_only=bool(only))

    report = asyncio.run(run())
    write(output, report, [render(report, colour=wants_colour())])
    if report.status == Status.BROKEN or (strict and report.status != Status.OK):
        raise typer.Exit(1)
