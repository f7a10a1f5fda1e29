"""`nodesmith compliance export-server`."""

from pathlib import Path
from typing import Annotated

import typer


def export_server(
    volume: Annotated[Path, typer.Option(metavar="DIR", help="The volume of raw reports.")],
    scratch: Annotated[Path, typer.Option(metavar="DIR", help="A folder that it may write to.")],
    token_hash: Annotated[str, typer.Option(metavar="HEX", help="The SHA-256 of the token.")],
    listen: Annotated[str, typer.Option(metavar="ADDRESS", help="The pod's address.")],
) -> None:
    """Hand raw reports to the `report -o arf` that started this pod."""
    import asyncio

    from nodesmith.compliance.results.export_server import serve
    from nodesmith.compliance.results.protocol import PORT
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    async def run() -> None:
        async with serve(volume, scratch, token_hash, listen, PORT) as server:
            await server.until_idle()

    configure_logging()
    asyncio.run(until_stopped(run()))
