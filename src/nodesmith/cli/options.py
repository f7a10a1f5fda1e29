"""Flags that several commands share, spelt as kubectl spells them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nodesmith.kube.client import Client

Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="The kubeconfig to use. By default: $KUBECONFIG, ~/.kube/config, the pod's account.",
    ),
]
KubeContext = Annotated[
    str | None,
    typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use."),
]


@asynccontextmanager
async def connect(
    kubeconfig: Path | None, context: str | None, user_agent: str = "nodesmith"
) -> AsyncIterator["Client"]:
    """Open a client on the cluster that the flags name."""
    from nodesmith.kube.client import Client
    from nodesmith.kube.credentials import load_credentials

    async with Client(await load_credentials(kubeconfig, context), user_agent=user_agent) as client:
        yield client
