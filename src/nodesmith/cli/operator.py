"""`nodesmith operator`."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, Only, areas_named, connect
from nodesmith.cli.startup import log_without_rich


def operator(
    only: Only = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The settings, reloaded when they change.")
    ] = None,
    machines_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The namespace whose Machines count.")
    ] = None,
    tuning_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The namespace whose Tuneds count.")
    ] = None,
    devices_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The namespace whose device policies count.")
    ] = None,
    compliance_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The namespace whose scans count.")
    ] = None,
    optimize_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The namespace whose Actions count.")
    ] = None,
    leader_elect: Annotated[
        bool | None, typer.Option(help="Work only while holding each area's Lease.")
    ] = None,
    health_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For /healthz and /readyz; 0 is off.")
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For /metrics; 0 is off.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run the controllers, in a pod or outside the cluster."""
    log_without_rich()
    from nodesmith.fleet.operator import run_operator
    from nodesmith.fleet.settings import Flags, Settings, complete
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.settings import SettingsFile
    from nodesmith.runtime.signals import until_stopped

    areas = areas_named(only)
    flags = Flags(
        leader_elect=leader_elect,
        health_port=health_port,
        metrics_port=metrics_port,
        machines_namespace=machines_namespace,
        tuning_namespace=tuning_namespace,
        devices_namespace=devices_namespace,
        compliance_namespace=compliance_namespace,
        optimize_namespace=optimize_namespace,
    )
    settings = SettingsFile(Settings, config, lambda read: complete(read, flags, os.environ))
    configure_logging(settings.live.value.log.level, settings.live.value.log.format)

    async def run() -> None:
        async with connect(kubeconfig, context, "nodesmith-operator") as client:
            await run_operator(client, areas, settings)

    asyncio.run(until_stopped(run()))
