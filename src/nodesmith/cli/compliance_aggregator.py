"""`nodesmith compliance aggregate`."""

from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect


def aggregate(
    namespace: Annotated[str, typer.Option(metavar="NS", help="The scan's namespace.")],
    scan: Annotated[str, typer.Option(metavar="NAME", help="The ComplianceScan.")],
    run_id: Annotated[str, typer.Option(metavar="UID/INDEX", help="Its run.")],
    content: Annotated[Path, typer.Option(metavar="FILE", help="Its data stream.")],
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Turn the scanners' results into check results and remediations."""
    import asyncio

    from nodesmith.compliance.results import aggregator
    from nodesmith.kube.meta import Key
    from nodesmith.runtime.logs import configure_logging

    async def run() -> None:
        async with connect(kubeconfig, context, aggregator.COMPONENT) as client:
            await aggregator.aggregate(client, Key(scan, namespace), run_id, content)

    configure_logging()
    asyncio.run(run())
