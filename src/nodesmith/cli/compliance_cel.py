"""`nodesmith compliance scan-cel`."""

from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect


def scan_cel(
    namespace: Annotated[str, typer.Option(metavar="NS", help="The scan's namespace.")],
    scan: Annotated[str, typer.Option(metavar="NAME", help="The ComplianceScan.")],
    run: Annotated[str, typer.Option(metavar="UID/INDEX", help="Its run.")],
    scratch: Annotated[Path, typer.Option(metavar="DIR", help="Where to keep the inputs.")],
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Evaluate a profile of CEL rules against the cluster, and record the results."""
    import asyncio

    from nodesmith.compliance.cel.scanner import run_scan
    from nodesmith.kube.meta import Key
    from nodesmith.runtime.logs import configure_logging

    async def work() -> None:
        async with connect(kubeconfig, context, "nodesmith-cel-scanner") as client:
            await run_scan(client, Key(scan, namespace), run, scratch)

    configure_logging()
    asyncio.run(work())
