"""`nodesmith compliance parse`."""

from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect


def parse(
    *,
    namespace: Annotated[str, typer.Option(metavar="NS", help="The bundle's namespace.")],
    bundle: Annotated[str, typer.Option(metavar="NAME", help="The ProfileBundle.")],
    uid: Annotated[str, typer.Option("--uid", metavar="UID", help="Its UID.")],
    content: Annotated[Path | None, typer.Option(metavar="FILE", help="A data stream.")] = None,
    cel_content: Annotated[Path | None, typer.Option(metavar="FILE", help="CEL content.")] = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Turn a bundle's content into Profiles, Rules and Variables."""
    import asyncio

    from nodesmith.compliance.api.content import ProfileBundle
    from nodesmith.compliance.bundles import parser
    from nodesmith.kube.meta import ObjectMeta
    from nodesmith.runtime.logs import configure_logging

    async def run() -> None:
        owner = ProfileBundle(metadata=ObjectMeta(name=bundle, namespace=namespace, uid=uid))
        async with connect(kubeconfig, context, parser.COMPONENT) as client:
            await parser.parse(client, owner, content, cel_content)

    configure_logging()
    asyncio.run(run())
