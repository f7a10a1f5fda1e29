"""`nodesmith install`."""

import asyncio
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, Only, areas_named, connect


def install(
    crds_only: Annotated[
        bool, typer.Option("--crds-only", help="Install the CRDs and nothing else.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the objects as YAML. Needs no cluster.")
    ] = False,
    only: Only = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Install or upgrade the CRDs. Those that something else installed are left alone."""
    from nodesmith.install.crds import crd_manifests, install_crds
    from nodesmith.kube.manifests import dump_manifests

    areas = areas_named(only)
    if not crds_only:
        raise typer.BadParameter("this release installs only CRDs", param_hint="--crds-only")
    if dry_run:
        typer.echo(dump_manifests(crd_manifests(areas)), nl=False)
        return

    async def run() -> None:
        async with connect(kubeconfig, context) as client:
            for name, outcome in (await install_crds(client, areas)).items():
                typer.echo(f"customresourcedefinition/{name} {outcome}")

    asyncio.run(run())
