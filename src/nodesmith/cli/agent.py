"""`nodesmith agent`: the processes that run on each node."""

from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect

app = typer.Typer(help="Run an area's agent on a node.", no_args_is_help=True)

_DEBUG_VERBOSITY = 2

NodeName = Annotated[
    str,
    typer.Option("--node-name", metavar="NAME", envvar="OCP_NODE_NAME", help="This node's name."),
]
HostRoot = Annotated[
    Path,
    typer.Option("--host-root", metavar="DIR", help="The directory that holds the node's files."),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        envvar="WATCH_NAMESPACE",
        help="Where the Profiles are. By default: openshift-cluster-node-tuning-operator.",
    ),
]


@app.command()
def tuning(
    node_name: NodeName,
    host_root: HostRoot = Path("/"),
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run TuneD with this node's Profile, and report how that went."""
    import asyncio

    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped
    from nodesmith.tuning.agent.agent import COMPONENT, Agent
    from nodesmith.tuning.api import DEFAULT_NAMESPACE

    def set_verbosity(verbosity: int) -> None:
        configure_logging("debug" if verbosity >= _DEBUG_VERBOSITY else "info")

    async def run() -> None:
        agent = Agent(
            node_name, host_root, namespace or DEFAULT_NAMESPACE, on_verbosity=set_verbosity
        )
        async with connect(kubeconfig, context, COMPONENT) as client:
            await agent.run(client)

    configure_logging()
    asyncio.run(until_stopped(run()))
