"""`nodesmith compliance scan-openscap` and `result-server`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.options import Kubeconfig, KubeContext, connect
from nodesmith.errors import NodesmithError

if TYPE_CHECKING:
    from nodesmith.compliance.scanner.job import Server

_PORT = 8443
_TLS_HELP = "Holds tls.crt, tls.key and ca.crt."

Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The server's port.")]


def scan_openscap(
    namespace: Annotated[str, typer.Option(metavar="NS", help="The scan's namespace.")],
    scan: Annotated[str, typer.Option(metavar="NAME", help="The ComplianceScan.")],
    run_id: Annotated[str, typer.Option(metavar="UID/INDEX", help="Its run.")],
    name: Annotated[str, typer.Option("--name", help="Of the result ConfigMap and raw report.")],
    content: Annotated[Path, typer.Option(metavar="FILE", help="The data stream.")],
    scratch: Annotated[Path, typer.Option(metavar="DIR", help="For temporary files.")],
    node_name: Annotated[
        str, typer.Option(metavar="NAME", help="The node. Without one, API objects are scanned.")
    ] = "",
    host_root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the node's files.")
    ] = None,
    kubelet_config: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds the kubelet's configuration.")
    ] = None,
    profile: Annotated[str, typer.Option(metavar="ID", help="The profile to evaluate.")] = "",
    rule: Annotated[str, typer.Option(metavar="ID", help="The only rule to evaluate.")] = "",
    tailoring: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Holds tailoring.xml.")
    ] = None,
    fetch: Annotated[
        bool, typer.Option("--fetch-remote-resources", help="Download what the content links to.")
    ] = False,
    proxy: Annotated[
        str, typer.Option(metavar="URL", envvar="NODESMITH_CONTENT_PROXY", help="For downloads.")
    ] = "",
    server: Annotated[str, typer.Option(metavar="IP", help="The result server, if any.")] = "",
    port: Port = _PORT,
    certificates: Annotated[Path | None, typer.Option(metavar="DIR", help=_TLS_HELP)] = None,
    upload_seconds: Annotated[
        float, typer.Option(metavar="N", help="How long to try the server.")
    ] = 120,
    debug: Annotated[bool, typer.Option("--debug", help="Log what oscap says.")] = False,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Evaluate a profile on a node or on API objects, and leave the result in a ConfigMap."""
    import asyncio

    from nodesmith.compliance.scanner.course import leave
    from nodesmith.compliance.scanner.job import Job
    from nodesmith.compliance.scanner.node import scan_node
    from nodesmith.compliance.scanner.platform import scan_platform
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    if bool(node_name) != bool(host_root):
        raise typer.BadParameter("give both or neither", param_hint="--node-name and --host-root")
    job = Job(
        *(namespace, scan, run_id, name, content, profile, scratch),
        node=node_name,
        rule=rule,
        tailoring=tailoring,
        fetch_remote_resources=fetch,
        proxy=proxy,
        server=_server(server, port, certificates, upload_seconds),
    )
    has_result = False

    async def run() -> None:
        nonlocal has_result
        async with connect(kubeconfig, context, "nodesmith-scanner") as client:
            if host_root:
                outcome = await scan_node(job, host_root, kubelet_config)
            else:
                outcome = await scan_platform(client, job)
            await leave(client, job, outcome)
            has_result = True

    configure_logging("debug" if debug else "info")
    asyncio.run(until_stopped(run()))
    if not has_result:
        raise NodesmithError("the scanner was stopped before it had a result")


def result_server(
    volume: Annotated[Path, typer.Option(metavar="DIR", help="Where the reports are kept.")],
    certificates: Annotated[Path, typer.Option(metavar="DIR", help=_TLS_HELP)],
    listen: Annotated[str, typer.Option(metavar="IP", help="The address to listen on.")],
    index: Annotated[int, typer.Option(metavar="N", min=0, help="The run's number.")],
    rotation: Annotated[int, typer.Option(metavar="N", help="Runs to keep. 0 keeps all.")] = 3,
    port: Port = _PORT,
) -> None:
    """Take one run's raw reports from its scanners, and store them."""
    import asyncio

    from nodesmith.compliance.results.server import serve
    from nodesmith.kube.tasks import forever
    from nodesmith.runtime.logs import configure_logging
    from nodesmith.runtime.signals import until_stopped

    async def run() -> None:
        async with serve(
            volume, run=index, rotation=rotation, certificates=certificates, host=listen, port=port
        ):
            await forever()

    if not listen:
        raise typer.BadParameter("needs an address", param_hint="--listen")
    configure_logging()
    asyncio.run(until_stopped(run()))


def _server(address: str, port: int, certificates: Path | None, seconds: float) -> "Server | None":
    from nodesmith.compliance.scanner.job import Server

    if not address:
        return None
    if not certificates:
        raise typer.BadParameter("needs --certificates", param_hint="--server")
    return Server(address, port, certificates, seconds)
